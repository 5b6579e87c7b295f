"""Prints each measurement beside its target as soon as it is known."""

from harness import MIB, Cost

LINE = "{:<46} {:>8} {:>9} {:>9}  {}"


class Report:
    def __init__(self) -> None:
        self.met = 0
        self.missed = 0

    def heading(self, group: str) -> None:
        print("\n" + LINE.format(group.upper(), "seconds", "CPU s", "peak MiB", "").rstrip())

    def line(self, name: str, cost: Cost | None, remark: str = "") -> None:
        figures = ["", "", ""]
        if cost:
            figures[0] = f"{cost.seconds:.3f}"
        if cost and cost.peak_bytes:
            figures[1:] = f"{cost.cpu_seconds:.2f}", f"{cost.peak_bytes / MIB:.0f}"
        print(LINE.format(name, *figures, remark).rstrip(), flush=True)

    def verdict(self, value: float, limit: float) -> str:
        met = value <= limit
        self.met += met
        self.missed += not met
        return f"at most {limit:g}: {'met' if met else 'MISSED'}"

    def ratio(self, name: str, cost: Cost, other: str, base: Cost, limit: float | None) -> None:
        ratio = cost.seconds / base.seconds
        remark = f"{ratio:.3g} x {other}"
        self.line(name, cost, f"{remark}, {self.verdict(ratio, limit)}" if limit else remark)

    def peak(self, name: str, cost: Cost, limit_mib: float) -> None:
        self.line(name, cost, f"peak MiB {self.verdict(cost.peak_bytes / MIB, limit_mib)}")
