"""Prints a JSON netlist: a ring of 4-input lookup tables, each feeding a flip-flop."""

import json
import sys

STAGES = 500
CLOCK, DATA_IN = 2, 3
seed = 1


def below(limit: int) -> int:
    """Return a pseudo-random number that is the same in every version of Python."""
    global seed
    seed = (seed * 1103515245 + 12345) % 2**31
    return (seed >> 8) % limit


def state(stage: int) -> int:
    """Return the net that the stage's flip-flop drives. Its table drives the next net."""
    return 10 + 2 * (stage % STAGES)


def cell(kind: str, parameters: dict[str, str], **pins: int) -> dict[str, object]:
    return {
        "type": kind,
        "parameters": parameters,
        "attributes": {},
        "connections": {pin: [net] for pin, net in pins.items()},
        "port_directions": {pin: "output" if pin in ("O", "Q") else "input" for pin in pins},
    }


cells = {}
for i in range(STAGES):
    cells[f"lut{i}"] = cell(
        "SB_LUT4",
        {"LUT_INIT": f"{below(65536):016b}"},
        I0=state(i - 1),
        I1=state(i + 1 + below(6)),
        I2=state(i + 8 + below(30)),
        I3=DATA_IN if i == 0 else state(i - 2 - below(20)),
        O=state(i) + 1,
    )
    cells[f"ff{i}"] = cell("SB_DFF", {}, C=CLOCK, D=state(i) + 1, Q=state(i))
ports = {
    "clk": {"direction": "input", "bits": [CLOCK]},
    "din": {"direction": "input", "bits": [DATA_IN]},
    "dout": {"direction": "output", "bits": [state(i * 50) for i in range(8)]},
}
top = {"attributes": {"top": "1"}, "ports": ports, "cells": cells, "netnames": {}}
json.dump({"modules": {"top": top}}, sys.stdout)
