"""How a yield is put into words, for the terminal and the report alike."""

import math
from dataclasses import dataclass
from typing import Any

ACRES_PER_HA, SHORT_TONS_PER_T, M2_PER_FT2 = 2.4710538, 1.1023113, 0.09290304

RANGE_NAMES = {
    "calibrated": "95% interval",
    "carried": "likely range",
    "assumed": "indicative range",
}


def figure(value: float, digits: int = 3) -> str:
    """That many significant digits, and never an exponent."""
    if not math.isfinite(value):
        return "-"
    decimals = digits - 1 - math.floor(math.log10(value)) if value > 0 else 0
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"


@dataclass(frozen=True)
class Units:
    """Each is a name, and how many of it make the metric unit."""

    mass: tuple[str, float]
    area: tuple[str, float]
    density: tuple[str, float]
    per_area: tuple[str, float]
    length: tuple[str, float]

    @classmethod
    def choose(cls, system: str, total_t: float, area_ha: float) -> "Units":
        """Small plots get kilograms and square metres, or pounds and square feet."""
        if system == "imperial":
            return cls(
                ("lb", 2000 * SHORT_TONS_PER_T)
                if total_t < 1
                else ("short tons", SHORT_TONS_PER_T),
                ("ft²", 1e4 / M2_PER_FT2) if area_ha < 0.1 else ("acres", ACRES_PER_HA),
                ("ft²", M2_PER_FT2),
                ("tons/acre", SHORT_TONS_PER_T / ACRES_PER_HA),
                ("ft", 1 / 0.3048),
            )
        return cls(
            ("kg", 1000) if total_t < 1 else ("t", 1),
            ("m²", 1e4) if area_ha < 0.1 else ("ha", 1),
            ("m²", 1),
            ("t/ha", 1),
            ("m", 1),
        )

    def weight(self, tonnes: float) -> str:
        return f"{figure(tonnes * self.mass[1])} {self.mass[0]}" if math.isfinite(tonnes) else "-"

    def weight_range(self, row: Any, label: str = "yield") -> str:
        low, high = row[f"{label}_low_t"], row[f"{label}_high_t"]
        return f"{figure(low * self.mass[1])} to {self.weight(high)}" if math.isfinite(low) else "-"

    def block_cells(self, row: Any) -> dict[str, str]:
        return {
            "Block": row["block"],
            "Area": f"{figure(row['area_ha'] * self.area[1])} {self.area[0]}",
            "Seen": f"{row['seen_share']:.0%}"
            if row["seen_share"] >= 0.01
            else f"{row['seen_share']:.1%}",
            "Counted": f"{row['count']:,}" if math.isfinite(row["per_m2"]) else "-",
            f"Per {self.density[0]}": figure(row["per_m2"] * self.density[1]),
            "Yield": self.weight(row["yield_t"]),
            "Range": self.weight_range(row),
            self.per_area[0]: figure(row["t_per_ha"] * self.per_area[1]),
            "Basis": row["basis"] or "-",
        }
