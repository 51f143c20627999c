"""Other everyday Python than the benchmark's: search, parsing, fractions, formatting and diffs."""

import csv
import dataclasses
import difflib
import fractions
import io
import itertools
import pickle
import random
import textwrap


def queens(size: int, placed: tuple[int, ...] = ()) -> int:
    if len(placed) == size:
        return 1
    attacked = {
        column + side * (len(placed) - row) for row, column in enumerate(placed) for side in (-1, 0, 1)
    }
    return sum(queens(size, (*placed, column)) for column in range(size) if column not in attacked)


@dataclasses.dataclass(order=True)
class Parcel:
    town: str
    grams: int
    price: float


chance = random.Random(3)
towns = ["".join(letters).title() for letters in itertools.permutations("aeklmo", 4)]
parcels = [Parcel(chance.choice(towns), chance.randrange(9000), chance.random() * 40) for _ in range(15000)]
sheet = io.StringIO()
csv.writer(sheet).writerows(dataclasses.astuple(parcel) for parcel in sorted(parcels))
rows = list(csv.reader(sheet.getvalue().splitlines()))
lines = [f"{town:>8} {int(grams) / 1000:6.2f} kg {float(price):8.2f}" for town, grams, price in rows]

print("queens", queens(9))
print("pickle", len(pickle.loads(pickle.dumps(parcels))))
print("wrap", len(textwrap.wrap(" ".join(lines[:6000]), 60)))
print("diff", sum(1 for _ in difflib.unified_diff(lines[:4000], lines[500:9000:2])))
print("harmonic", float(sum(fractions.Fraction(1, n) for n in range(1, 3000))))
