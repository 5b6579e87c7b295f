// The text of a statement without its literals.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace parka::sql {

/// For people, with `?` for each literal, and cut to a length that a commit can hold.
std::string WithoutLiterals(std::string_view statement);

/// For comparing: in upper case, each word followed by a space. A list of literals counts as one.
std::string WordsOf(std::string_view text);

/// Of a statement that has been parsed, with its literals. Spacing, comments and the case of words
/// do not count.
uint64_t DigestOfTokens(std::string_view text, uint64_t digest);

}  // namespace parka::sql
