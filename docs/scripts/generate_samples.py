"""Writes the sample files in service/pcaserve/samples: a simulated pump, read once a minute."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

SAMPLES = Path(__file__).parents[2] / "service" / "pcaserve" / "samples"
NORMAL_ROWS, LATER_ROWS, FAULT_STARTS = 1000, 300, 180
START = datetime(2026, 3, 2, 6)


def wander(random: np.random.Generator, length: int) -> np.ndarray:
    """A slowly moving series of unit variance."""
    memory = 0.9
    series = random.normal(size=length)
    for step in range(1, length):
        series[step] = memory * series[step - 1] + np.sqrt(1 - memory**2) * series[step]
    return series


def simulate(length: int) -> dict[str, np.ndarray]:
    random = np.random.default_rng(7)
    demand, weather = wander(random, length), wander(random, length)

    def sensor(level: float, by_demand: float, by_weather: float, noise: float) -> np.ndarray:
        return level + by_demand * demand + by_weather * weather + random.normal(0, noise, length)

    return {
        "flow": sensor(50, 4, 0, 0.4),
        "pressure": sensor(4, 0.3, 0, 0.04),
        "current": sensor(12, 0.9, 0.1, 0.1),
        "temperature": sensor(60, 1.5, 2.5, 0.3),
        "coolant": sensor(25, 0.3, 2, 0.25),
        "vibration": sensor(2, 0.2, 0, 0.04),
    }


def write(name: str, sensors: dict[str, np.ndarray], minutes: range) -> None:
    lines = [",".join(["time", *sensors])]
    for minute in minutes:
        readings = (f"{values[minute]:.2f}" for values in sensors.values())
        lines.append(",".join([(START + timedelta(minutes=minute)).isoformat(), *readings]))
    (SAMPLES / name).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    total = NORMAL_ROWS + LATER_ROWS
    pump = simulate(total)
    # A seal starts to leak: pressure falls away from what the flow calls for, yet stays in range.
    pump["pressure"][NORMAL_ROWS + FAULT_STARTS :] -= np.linspace(0, 0.5, LATER_ROWS - FAULT_STARTS)
    write("pump.csv", pump, range(NORMAL_ROWS))
    write("pump-leak.csv", pump, range(NORMAL_ROWS, total))
