"""Prints other TypeScript than the benchmark's: tables, loops, closures and a namespace."""

import sys


def declarations(i: int) -> str:
    return f"""
// The settings of route {i}.
type Handler{i} = (request: {{ path: string; query?: Map<string, string> }}) => Promise<number> | null;
const table{i} = {{ name: "route-{i}", 'time out': {i}.5e2, pattern: /^\\/api\\/v{i % 9}\\/(\\w+)$/i, tags: [{i}, "a", null] }} as const;
export namespace Route{i} {{
  export function sum(rows: number[][]): number {{
    let total = 0, best = -Infinity;
    outer: for (let y = 0; y < rows.length; y++) {{
      for (const x in rows[y]) {{ if (rows[y][x] < 0) continue outer; total += rows[y][x] << {i % 5}; best = Math.max(best, total); }}
    }}
    do {{ total >>>= 1; }} while (total > table{i}.tags.length && !(best & 1));
    return total || best;
  }}
}}
export const handle{i}: Handler{i} = (request) => {{
  try {{ return table{i}.pattern.test(request.path) ? fetch(request.path + "?n=" + {i}).then((reply) => reply.status) : null; }}
  catch (error) {{ console.warn(table{i // 3}["name"], error); return null; }} finally {{ void Route{i // 2}.sum([[1, 2], [{i}]]); }}
}};
"""


sys.stdout.writelines(declarations(i) for i in range(1200))
