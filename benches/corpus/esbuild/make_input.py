"""Prints many small TypeScript classes and functions."""

import sys


def declarations(i: int) -> str:
    return f"""
enum Kind{i} {{ Leaf = {i}, Pair, List = Pair << 2 }}
interface Shape{i}<T> {{ kind: Kind{i}; items?: T[]; weight(scale: number): number }}
export class Store{i}<T extends {{ id: number }}> implements Shape{i}<T> {{
  kind = Kind{i}.List; #seen = new Map<number, T>(); static count = {i} * 3 + 1;
  constructor(public items: T[] = [], private readonly label = `store-${{{i}}}`) {{}}
  weight(scale: number) {{ return this.items?.reduce((sum, {{ id }}) => sum + id ** 2 * scale, 0) ?? {i}; }}
  async *load(source: AsyncIterable<T>) {{
    for await (const item of source) {{
      if (this.#seen.has(item.id) === false && item.id % {i + 2} !== 0) {{ this.#seen.set(item.id, item); yield {{ ...item, label: this.label }}; }}
      else if (typeof item.id === "undefined") throw new Error("bad item in " + this.label);
    }}
  }}
}}
export function pick{i}(value: unknown, {{ limit = {i % 17}, ...rest }}: Record<string, any> = {{}}) {{
  switch (typeof value) {{ case "number": return value > limit ? Kind{i}.Pair : Kind{i}.Leaf; default: return new Store{i // 2}([], rest.name).weight(limit); }}
}}
"""


sys.stdout.writelines(declarations(i) for i in range(1800))
