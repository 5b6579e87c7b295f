#include "sql/translate/function_table.h"

#include <algorithm>
#include <array>

namespace parka::sql {
namespace {

constexpr auto kScalarFunctions = std::to_array<FunctionRow>({
    // Logic and nulls.
    {"not", "b", "b", "NOT $1"},
    {"coalesce", "=+", "1", "coalesce($*)"},
    {"greatest least", "==+", "1", "$f($*)"},
    {"isnan", "d", "b", "coalesce(isnan($1), false)"},
    {"nanvl", "dd", "d", "CASE WHEN isnan($1) THEN $2 ELSE $1 END"},
    {"raise_error", "s", "s", "error($1)"},
    {"assert_true", "b", "0", "CASE WHEN $1 THEN NULL ELSE error('an assertion is not true') END"},
    {"assert_true", "bs", "0",
     "CASE WHEN $1 THEN NULL ELSE error(coalesce($2, 'an assertion is not true')) END"},

    // Numbers.
    {"negative", "n", "1", "-($1)"},
    {"positive", "n", "1", "$1"},
    {"abs", "n", "1", "abs($1)"},
    {"sign", "d", "d", "CASE WHEN isnan($1) OR $1 = 0 THEN $1 ELSE sign($1) END"},
    {"~", "I", "1", "~($1)"},
    {"& |", "==", "1", "$1 $f $2"},
    {"^", "==", "1", "xor($1, $2)"},
    {"sqrt", "d", "d", "CASE WHEN $1 < 0 THEN 'NaN'::DOUBLE ELSE sqrt($1) END"},
    {"cbrt exp sinh cosh tanh atan", "d", "d", "$f($1)"},
    {"pow", "dd", "d",
     "CASE WHEN abs($1) = 1 AND NOT isfinite($2) THEN 'NaN'::DOUBLE ELSE pow($*) END"},
    {"log", "d", "d", "CASE WHEN $1 > 0 THEN ln($1) END"},
    {"log", "dd", "d", "CASE WHEN $1 > 0 AND $2 > 0 THEN ln($2) / ln($1) END"},
    {"log2", "d", "d", "CASE WHEN $1 > 0 THEN ln($1) / ln(2) END"},
    {"log10", "d", "d", "CASE WHEN $1 > 0 THEN log10($1) END"},
    {"sin cos tan", "d", "d", "$f(CASE WHEN isinf($1) THEN 'NaN'::DOUBLE ELSE $1 END)"},
    {"asin acos", "d", "d", "CASE WHEN abs($1) > 1 THEN 'NaN'::DOUBLE ELSE $f($1) END"},
    {"atan2", "dd", "d", "atan2($*)"},
    {"degrees", "d", "d", "$1 * 57.29577951308232e0"},
    {"radians", "d", "d", "$1 * 0.017453292519943295e0"},
    {"pi", "", "d", "pi()"},
    {"e", "", "d", "exp(1)"},
    {"rand", "", "d", "random()"},
    {"randn", "", "d", "sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random())"},
    {"acosh asinh atanh cot csc sec expm1 rint", "d", "d", "parka_$f($1)"},
    {"log1p", "d", "d", "CASE WHEN $1 > -1 THEN parka_log1p($1) END"},
    {"hypot", "dd", "d", "parka_hypot($*)"},
    {"factorial", "i", "l", "parka_factorial($1)"},
    {"width_bucket", "dddl", "l", "parka_width_bucket($*)"},
    {"bin", "l", "s", "parka_bin($1)"},
    {"conv", "tii", "s", "parka_conv($*)"},
    {"bit_count", "I", "i", "bit_count(CAST($1 AS BIGINT))"},
    {"bitmap_bit_position", "l", "l",
     "CASE WHEN $1 > 0 THEN ($1 - 1) % 32768 ELSE -($1 % 32768) END"},
    {"bitmap_bucket_number", "l", "l",
     "CASE WHEN $1 > 0 THEN 1 + ($1 - 1) // 32768 ELSE $1 // 32768 END"},

    // Text.
    {"length", "X", "i", "octet_length($1)"},
    {"length ascii", "s", "i", "$f($1)"},
    {"octet_length", "x", "i", "octet_length($1)"},
    {"bit_length", "x", "i", "octet_length($1) * 8"},
    {"upper lower initcap", "s", "s", "parka_$f($1)"},
    {"substr", "Xi", "x", "parka_substr_bytes($*, 2147483647)"},
    {"substr", "Xii", "x", "parka_substr_bytes($*)"},
    {"substr", "si", "s", "parka_substr($*, 2147483647)"},
    {"substr", "sii", "s", "parka_substr($*)"},
    {"left", "Xi", "x", "parka_substr_bytes($1, 1, $2)"},
    {"left", "si", "s", "parka_substr($1, 1, $2)"},
    {"right", "si", "s",
     "CASE WHEN $2 <= 0 THEN left($1, 0) ELSE parka_substr($1, -$2, 2147483647) END"},
    {"trim ltrim rtrim", "s", "s", "$f($1, ' ')"},
    {"trim ltrim rtrim", "ss", "s", "$f($2, $1)"},
    {"btrim", "s", "s", "trim($1, ' ')"},
    {"btrim", "ss", "s", "trim($*)"},
    {"lpad", "Xi", "x", "parka_pad_bytes($*, unhex('00'), true)"},
    {"lpad", "XiX", "x", "parka_pad_bytes($*, true)"},
    {"lpad", "si", "s", "parka_pad($*, ' ', true)"},
    {"lpad", "sis", "s", "parka_pad($*, true)"},
    {"rpad", "Xi", "x", "parka_pad_bytes($*, unhex('00'), false)"},
    {"rpad", "XiX", "x", "parka_pad_bytes($*, false)"},
    {"rpad", "si", "s", "parka_pad($*, ' ', false)"},
    {"rpad", "sis", "s", "parka_pad($*, false)"},
    {"repeat", "si", "s", "repeat($*)"},
    {"space", "i", "s", "repeat(' ', $1)"},
    {"reverse", "a", "1", "list_reverse($1)"},
    {"reverse", "s", "s", "parka_reverse($1)"},
    {"replace", "ss", "s", "replace($*, '')"},
    {"replace", "sss", "s", "replace($*)"},
    {"translate", "sss", "s", "parka_translate($*)"},
    {"instr", "ss", "i", "instr($*)"},
    {"locate", "ss", "i", "instr($2, $1)"},
    {"locate", "ssi", "i", "CASE WHEN $3 IS NULL THEN 0 ELSE parka_locate($*) END"},
    {"find_in_set", "ss", "i",
     "CASE WHEN $1 || $2 IS NOT NULL THEN coalesce(list_position(string_split($2, ','), $1), 0) "
     "END"},
    {"elt", "iX+", "x",
     "CASE WHEN $1 < 1 OR $1 > len(list_value($#)) THEN error('elt has no argument ' || $1) "
     "ELSE list_value($#)[$1] END"},
    {"elt", "is+", "s",
     "CASE WHEN $1 < 1 OR $1 > len(list_value($#)) THEN error('elt has no argument ' || $1) "
     "ELSE list_value($#)[$1] END"},
    {"contains", "XX", "b", "parka_contains_bytes($*)"},
    {"startswith", "XX", "b", "starts_with(hex($1), hex($2))"},
    {"endswith", "XX", "b", "ends_with(hex($1), hex($2))"},
    {"contains", "ss", "b", "contains($*)"},
    {"startswith", "ss", "b", "starts_with($*)"},
    {"endswith", "ss", "b", "ends_with($*)"},
    {"rlike", "st", "b", "parka_rlike($*)"},
    {"regexp_extract", "st", "s", "parka_regexp_extract($*, 1)"},
    {"regexp_extract", "sti", "s", "parka_regexp_extract($*)"},
    {"regexp_extract_all", "st", "S", "parka_regexp_extract_all($*, 1)"},
    {"regexp_extract_all", "sti", "S", "parka_regexp_extract_all($*)"},
    {"regexp_replace", "sts", "s", "parka_regexp_replace($*)"},
    {"regexp_replace", "stsi", "s", "parka_regexp_replace_from($*)"},
    {"regexp_count", "st", "i", "len(parka_regexp_extract_all($*, 0))"},
    {"regexp_substr", "st", "s", "nullif(parka_regexp_extract($*, 0), '')"},
    {"regexp_instr", "st", "i", "parka_regexp_instr($*)"},
    {"regexp_instr", "sti", "i", "CASE WHEN $3 IS NOT NULL THEN parka_regexp_instr($1, $2) END"},
    {"overlay", "XXi", "x",
     "parka_substr_bytes($1, 1, $3 - 1) || $2 || "
     "parka_substr_bytes($1, $3 + CAST(octet_length($2) AS INTEGER), 2147483647)"},
    {"overlay", "XXii", "x",
     "parka_substr_bytes($1, 1, $3 - 1) || $2 || parka_substr_bytes($1, "
     "$3 + CAST(if($4 < 0, octet_length($2), $4) AS INTEGER), 2147483647)"},
    {"overlay", "ssi", "s",
     "parka_substr($1, 1, $3 - 1) || $2 || "
     "parka_substr($1, $3 + CAST(length($2) AS INTEGER), 2147483647)"},
    {"overlay", "ssii", "s",
     "parka_substr($1, 1, $3 - 1) || $2 || "
     "parka_substr($1, $3 + CAST(if($4 < 0, length($2), $4) AS INTEGER), 2147483647)"},
    {"levenshtein", "ss", "i", "parka_levenshtein($*)"},
    {"levenshtein", "ssi", "i",
     "CASE WHEN $3 IS NULL THEN error('a null threshold in levenshtein is not supported') "
     "WHEN parka_levenshtein($1, $2) > $3 THEN -1 ELSE parka_levenshtein($1, $2) END"},
    {"soundex url_encode", "s", "s", "parka_$f($1)"},
    {"url_decode", "t", "s", "parka_url_decode($1)"},
    {"parse_url", "ts", "s", "parka_parse_url($*)"},
    {"parse_url", "tst", "s",
     "CASE WHEN $2 = 'QUERY' AND $3 IS NOT NULL THEN parka_regexp_extract_all("
     "parka_parse_url($1, $2), '(&|^)' || $3 || '=([^&]*)', 2)[1] END"},
    {"luhn_check", "s", "b", "parka_luhn_check($1)"},
    {"split", "st", "S", "parka_split($*, -1)"},
    {"split", "sti", "S", "parka_split($*)"},
    {"split_part", "ssi", "s",
     "CASE WHEN $1 IS NULL OR $2 IS NULL THEN NULL "
     "WHEN $3 = 0 THEN error('parts count from 1') WHEN $2 = '' AND abs($3) = 1 THEN $1 "
     "WHEN $2 = '' THEN left($1, 0) ELSE split_part($*) || left($1 || $2 || $3, 0) END"},
    {"substring_index", "ssi", "s", "parka_substring_index($*)"},
    {"chr", "l", "s", "CASE WHEN $1 < 0 THEN '' ELSE chr(CAST($1 % 256 AS INTEGER)) END"},
    {"hex", "I", "s", "hex(CAST($1 AS BIGINT))"},
    {"hex md5 sha1", "x", "s", "$f($1)"},
    {"unhex", "s", "x", "parka_unhex($1)"},
    {"base64", "x", "s", "parka_base64($1)"},
    {"unbase64", "t", "x", "from_base64(parka_padded_base64($1))"},
    {"sha2", "xi", "s", "CASE WHEN $2 IN (0, 256) THEN sha256($1) ELSE parka_sha2($*) END"},
    {"crc32", "x", "l", "parka_crc32($1)"},
    {"uuid", "", "s", "uuid()"},
    {"get_json_object", "ss", "s", "parka_get_json_object($*)"},
    {"json_array_length", "s", "i", "parka_json_array_length($1)"},
    {"json_object_keys", "s", "S", "parka_json_object_keys($1)"},

    // Dates and times.
    {"year quarter month day dayofyear weekofyear", "D", "i", "$f($1)"},
    {"dayofweek", "D", "i", "dayofweek($1) + 1"},
    {"weekday", "D", "i", "isodow($1) - 1"},
    {"hour minute second", "L", "i", "$f($1)"},
    {"datediff", "DD", "i", "$1 - $2"},
    {"date_add", "Di", "D", "$1 + $2"},
    {"date_sub", "Di", "D", "$1 - $2"},
    {"add_months", "Di", "D", "$1 + to_months($2)"},
    {"last_day", "D", "D", "last_day($1)"},
    {"next_day", "Ds", "D",
     "$1 + 7 - CAST((isodow($1) + 7 - CASE WHEN NOT regexp_full_match($2, "
     "'(?i)mo(n|nday)?|tu(e|esday)?|we(d|dnesday)?|th(u|ursday)?|fr(i|iday)?|sa(t|turday)?|"
     "su(n|nday)?') THEN error($2 || ' is not a day of the week') "
     "ELSE list_position(string_split('mo tu we th fr sa su', ' '), lower(left($2, 2))) "
     "END) % 7 AS INTEGER)"},
    {"make_date", "iii", "D", "make_date($*)"},
    {"unix_date", "D", "i", "$1 - DATE '1970-01-01'"},
    {"date_from_unix_date", "i", "D", "DATE '1970-01-01' + $1"},
    {"unix_seconds", "T", "l", "parka_floor_divide(epoch_us($1), 1000000)"},
    {"unix_millis", "T", "l", "parka_floor_divide(epoch_us($1), 1000)"},
    {"unix_micros", "T", "l", "epoch_us($1)"},
    {"timestamp_millis", "l", "T", "make_timestamptz($1 * 1000)"},
    {"timestamp_micros", "l", "T", "make_timestamptz($1)"},
    {"from_utc_timestamp", "Tt", "T", "parka_from_utc($*)"},
    {"to_utc_timestamp", "Tt", "T", "parka_to_utc($*)"},

    // Arrays and maps.
    {"[]", "ai", "v",
     "CASE WHEN $1 IS NULL THEN NULL "
     "WHEN $2 < 0 OR $2 >= len($1) THEN error('index ' || $2 || ' is outside the array') "
     "ELSE list_extract($1, $2 + 1) END"},
    {"[] element_at try_element_at", "m*", "v", "map_extract_value($*)"},
    {"get", "ai", "v", "CASE WHEN $2 >= 0 THEN list_extract($1, $2 + 1) END"},
    {"element_at", "ai", "v",
     "CASE WHEN $1 IS NULL THEN NULL "
     "WHEN $2 = 0 OR abs($2) > len($1) THEN error('index ' || $2 || ' is outside the array') "
     "ELSE list_extract($*) END"},
    {"try_element_at", "ai", "v",
     "CASE WHEN $1 IS NULL THEN NULL WHEN $2 = 0 THEN error('elements count from 1') "
     "ELSE list_extract($*) END"},
    {"size", "a", "i", "len($1)"},
    {"size", "m", "i", "cardinality($1)"},
    {"array_contains", "a*", "b",
     "list_contains($*) OR CASE WHEN list_count($1) < len($1) THEN NULL ELSE false END"},
    {"array_position", "a*", "l",
     "CASE WHEN $1 IS NOT NULL AND $2 IS NOT NULL THEN coalesce(list_position($*), 0) END"},
    {"array_append", "a*", "1", "$1 || [$2]"},
    {"array_prepend", "a*", "1", "[$2] || $1"},
    {"array_insert", "ai*", "1",
     "CASE WHEN $1 IS NULL OR $2 IS NULL THEN NULL WHEN $2 = 0 THEN error('elements count from 1') "
     "WHEN $2 > 0 THEN list_resize($1, $2 - 1) || [$3] || list_slice($1, $2, len($1)) "
     "WHEN $2 < -len($1) THEN list_resize([$3], -len($1) - $2) || $1 "
     "ELSE list_resize($1, len($1) + $2 + 1) || [$3] || list_slice($1, len($1) + $2 + 2, len($1)) "
     "END"},
    {"shuffle", "a", "1", "list_select($1, list_grade_up(list_transform($1, lambda e: random())))"},
    {"array_distinct", "a", "1",
     "list_transform([$1], lambda l: list_filter(l, lambda e, i: list_position(l, e) = i))[1]"},
    {"array_union", "aa", "1",
     "list_transform([$1 || $2], lambda l: list_filter(l, lambda e, i: list_position(l, e) = "
     "i))[1]"},
    {"array_intersect", "aa", "1",
     "list_transform([[$*]], lambda l: CASE WHEN l[2] IS NOT NULL THEN list_filter(l[1], "
     "lambda e, i: list_position(l[1], e) = i AND list_position(l[2], e) IS NOT NULL) END)[1]"},
    {"array_except", "aa", "1",
     "list_transform([[$*]], lambda l: CASE WHEN l[2] IS NOT NULL THEN list_filter(l[1], "
     "lambda e, i: list_position(l[1], e) = i AND list_position(l[2], e) IS NULL) END)[1]"},
    {"arrays_overlap", "aa", "b",
     "list_has_any($*) OR CASE WHEN len($1) > 0 AND len($2) > 0 "
     "AND list_count($1 || $2) < len($1) + len($2) THEN NULL ELSE false END"},
    {"array_remove", "a*", "1",
     "CASE WHEN $2 IS NOT NULL THEN list_filter($1, lambda e: e IS DISTINCT FROM $2) END"},
    {"array_repeat", "*i", "[", "list_transform(range($2), lambda e: $1)"},
    {"array_compact", "a", "1", "list_filter($1, lambda e: e IS NOT NULL)"},
    {"array_min", "a", "v", "list_min($1)"},
    {"array_max", "a", "v", "list_max($1)"},
    {"array_join", "Ss", "s",
     "parka_substr(coalesce(list_aggregate(list_transform($1, lambda e: $2 || e), "
     "'string_agg', ''), CASE WHEN $1 IS NOT NULL THEN '' END), "
     "CAST(length($2) + 1 AS INTEGER), 2147483647)"},
    {"array_sort", "a", "1", "list_sort($1, 'ASC', 'NULLS LAST')"},
    {"sort_array", "a", "1", "list_sort($1, 'ASC', 'NULLS FIRST')"},
    {"sort_array", "ab", "1",
     "CASE WHEN $2 THEN list_sort($1, 'ASC', 'NULLS FIRST') "
     "ELSE list_sort($1, 'DESC', 'NULLS LAST') END"},
    {"slice", "aii", "1",
     "CASE WHEN $1 IS NULL OR $2 IS NULL OR $3 IS NULL THEN NULL "
     "WHEN $2 = 0 OR $3 < 0 THEN error('a slice starts at 1 and has a length of 0 or more') "
     "WHEN $2 < -len($1) THEN [] ELSE list_slice(list_slice($1, $2, -1), 1, $3) END"},
    {"flatten", "a", "v", "CASE WHEN list_count($1) = len($1) THEN flatten($1) END"},
    {"sequence", "==", "[", "generate_series($*, CASE WHEN $1 > $2 THEN -1 ELSE 1 END)"},
    {"sequence", "===", "[",
     "CASE WHEN $1 = $2 AND $3 IS NOT NULL THEN [$1] WHEN sign($3) <> CASE WHEN $1 < $2 THEN 1 "
     "WHEN $1 > $2 THEN -1 END "
     "THEN error('the step of a sequence must lead to its end') ELSE generate_series($*) END"},
    {"map_keys", "m", "K", "map_keys($1)"},
    {"map_values", "m", "V", "map_values($1)"},
    {"map_contains_key", "m*", "b", "map_contains($*)"},
    {"map_entries", "m", "E", "map_entries($1)"},
    {"str_to_map", "sss", "P",
     "map_from_entries(list_transform(parka_split(if($3 IS NULL, NULL, $1), $2, -1), lambda e: "
     "row(parka_split(e, $3, 2)[1], parka_split(e, $3, 2)[2])))"},
    {"map_from_arrays", "aa", "M", "map($*)"},
});

constexpr auto kAggregateFunctions = std::to_array<FunctionRow>({
    {"count", "*", "l", "count($d$1)$o"},
    {"count_if", "b", "l", "count(CASE WHEN $1 THEN 1 END)$o"},
    {"min max", "*", "1", "$f($d$1)$o"},
    {"min_by", "**", "1", "arg_min_null($*)$o"},
    {"max_by", "**", "1", "arg_max_null($*)$o"},
    {"first last", "*", "1", "$f($1$n)$o"},
    {"bool_and bool_or", "b", "b", "$f($d$1)$o"},
    {"bit_and bit_or bit_xor", "I", "1", "$f($d$1)$o"},
    {"stddev", "d", "d", "stddev_samp($d$1)$o"},
    {"stddev_pop var_pop median", "d", "d", "$f($d$1)$o"},
    {"variance", "d", "d", "var_samp($d$1)$o"},
    {"covar_pop covar_samp", "dd", "d", "$f($*)$o"},
    {"corr", "dd", "d",
     "CASE WHEN regr_count($*)$o < 2 THEN NULL WHEN regr_sxx($*)$o * regr_syy($*)$o = 0 THEN "
     "error('division by zero') ELSE corr($*)$o END"},
    {"percentile", "dd", "d", "quantile_cont($d$*)$o"},
    {"percentile", "dF", "F", "quantile_cont($d$*)$o"},
    {"percentile_disc", "dd", "d", "quantile_disc($*)$o"},
    {"percentile_approx", "Nd", "1", "quantile_disc($d$*)$o"},
    {"percentile_approx", "NF", "[", "quantile_disc($d$*)$o"},
    {"mode", "*", "1", "mode($1)$o"},
    {"regr_count", "dd", "l", "coalesce(regr_count($*)$o, 0)"},
    {"regr_sxx regr_sxy regr_syy", "dd", "d", "$f($*)$o"},
    {"regr_slope regr_intercept", "dd", "d", "CASE WHEN regr_sxx($*)$o <> 0 THEN $f($*)$o END"},
    {"regr_r2", "dd", "d",
     "CASE WHEN regr_sxx($*)$o = 0 THEN NULL WHEN regr_syy($*)$o = 0 THEN 1 "
     "ELSE pow(corr($*)$o, 2) END"},
    {"collect_list", "*", "[", "list_filter(coalesce(list($d$1)$o, []), lambda e: e IS NOT NULL)"},
    {"collect_set", "*", "[", "list_sort(list_distinct(coalesce(list(DISTINCT $1)$o, [])))"},
    {"grouping", "*", "y", "grouping($1)"},
    {"grouping_id", "*+", "l", "grouping($*)"},
});

constexpr auto kWindowFunctions = std::to_array<FunctionRow>({
    {"row_number rank dense_rank", "", "i", "$f()$o"},
    {"percent_rank cume_dist", "", "d", "$f()$o"},
    {"rank dense_rank", "*+", "i", "$f()$o"},
    {"percent_rank", "*+", "d", "$f()$o"},
    {"ntile", "i", "i", "ntile($1)$o"},
    {"nth_value", "*i", "1", "nth_value($*$n)$o"},
    {"lag lead", "*", "1", "$f($*$n)$o"},
    {"lag lead", "*i", "1", "$f($*$n)$o"},
    {"lag lead", "=i=", "1", "$f($*$n)$o"},
});

// The name that the rows use, and then its synonyms.
constexpr auto kSynonyms = std::to_array<std::string_view>({
    "% mod",
    "<=> equal_null",
    "avg mean",
    "bit_get getbit",
    "bool_and every",
    "bool_or any some",
    "ceil ceiling",
    "chr char",
    "coalesce ifnull nvl",
    "collect_list array_agg",
    "date_add dateadd",
    "datediff date_diff",
    "day dayofmonth",
    "extract date_part datepart",
    "first any_value first_value",
    "format_string printf",
    "last last_value",
    "length char_length character_length len",
    "locate position",
    "log ln",
    "lower lcase",
    "make_timestamp make_timestamp_ltz",
    "percentile percentile_cont",
    "percentile_approx approx_percentile",
    "pow power",
    "rand random",
    "rlike regexp regexp_like",
    "sha1 sha",
    "sign signum",
    "size array_size cardinality",
    "stddev std stddev_samp",
    "substr substring",
    "to_char to_varchar",
    "to_timestamp to_timestamp_ltz",
    "unix_timestamp to_unix_timestamp",
    "upper ucase",
    "variance var_samp",
});

}  // namespace

std::span<const FunctionRow> ScalarFunctions() { return kScalarFunctions; }
std::span<const FunctionRow> AggregateFunctions() { return kAggregateFunctions; }
std::span<const FunctionRow> WindowFunctions() { return kWindowFunctions; }

bool IsAmong(std::string_view name, std::string_view names) {
  for (size_t start = 0, end = 0; start < names.size(); start = end + 1) {
    end = std::min(names.find(' ', start), names.size());
    if (names.substr(start, end - start) == name) return true;
  }
  return false;
}

std::string_view CanonicalName(std::string_view name) {
  for (const std::string_view names : kSynonyms) {
    if (IsAmong(name, names)) return names.substr(0, names.find(' '));
  }
  return name;
}

}  // namespace parka::sql
