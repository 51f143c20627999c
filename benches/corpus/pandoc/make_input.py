"""Prints Markdown chapters with emphasis, lists, tables, maths, footnotes and code."""

import sys


def chapter(i: int) -> str:
    return f"""# Chapter {i}: the *ferry* and the `lighthouse`

The ferry left at {i} o'clock with **{i * 7} passengers** --- "mostly _sailors_" --- and a [map](#chapter-{i}).[^n{i}]
Its speed was $v = \\sqrt{{x^2 + {i}}} / \\sum_{{k=1}}^n k$, or ~~slower~~ H~2~O permitting.

> A quoted remark, with a list:
>
> 1. first point
> 2. second point
>    - nested *item* {i}

| Port | Arrivals | Note |
|:-----|---------:|------|
| North | {i * 3} | calm |
| South | {i * 5} | **rough** |

Term {i}
:   Its definition, with `code` inside.

```
def fare(n): return {i} * n
```

[^n{i}]: Footnote number {i}.

"""


sys.stdout.writelines(chapter(i) for i in range(100))
