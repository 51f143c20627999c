"""A mix of everyday Python: interpreter loops, regexes, JSON, big integers, SQLite, zlib."""

import collections
import decimal
import hashlib
import heapq
import json
import re
import sqlite3
import zlib
from collections.abc import Iterator


def lcg(seed: int) -> Iterator[int]:
    while True:
        seed = (seed * 1103515245 + 12345) % 2**31
        yield seed >> 8


rnd = lcg(1).__next__
SYL = ["ka", "lo", "mi", "ne", "su", "tra", "vin", "or", "el", "qua", "zed", "pi"]
words = ["".join(SYL[rnd() % 12] for _ in range(1 + rnd() % 4)) for _ in range(40000)]
text = " ".join(words)
print("words", collections.Counter(words).most_common(3))
print("regex", len(re.findall(r"\b(\w\w)\w*\1\b", text)), len(re.sub(r"[aeiou]+", "_", text)))
print("zlib", hashlib.sha256(zlib.compress(text.encode(), 9)).hexdigest())


def shortest(n: int) -> int:
    cost = [[1 + rnd() % 9 for _ in range(n)] for _ in range(n)]
    best, todo = {(0, 0): 0}, [(0, 0, 0)]
    while todo:
        d, x, y = heapq.heappop(todo)
        for p in ((x + 1, y), (x, y + 1), (x - 1, y), (x, y - 1)):
            if 0 <= p[0] < n and 0 <= p[1] < n:
                e = d + cost[p[0]][p[1]]
                if e < best.get(p, 1 << 30):
                    best[p] = e
                    heapq.heappush(todo, (e, *p))
    return best[n - 1, n - 1]


print("dijkstra", shortest(170))


class Node:
    def __init__(self, depth: int) -> None:
        self.kids = [Node(depth - 1), Node(depth - 1)] if depth else []

    def walk(self) -> Iterator["Node"]:
        yield self
        for kid in self.kids:
            yield from kid.walk()


print("tree", sum(1 for _ in Node(15).walk()))

rows = [{"id": i, "name": w, "score": rnd() % 1000 / 8} for i, w in enumerate(words[:20000])]
assert json.loads(json.dumps(rows)) == rows
db = sqlite3.connect(":memory:")
db.execute("create table t(id integer primary key, name text, score real)")
db.executemany("insert into t values(:id, :name, :score)", rows)
db.execute("create index by_name on t(name)")
print(
    "sql",
    db.execute("select count(*), sum(b.score) from t a join t b using(name) where a.id < 2500").fetchall(),
)

decimal.getcontext().prec = 3000
print("sqrt2", str(decimal.Decimal(2).sqrt())[-30:])
print("pow", pow(3, 2**1279 - 2, 2**2203 - 1) % 10**30)
