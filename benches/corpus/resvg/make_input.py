"""Prints an SVG picture with stroked curves, gradients, clips, blurs and a lighting filter."""

seed = 1


def below(limit: int) -> int:
    """Return a pseudo-random number that is the same in every version of Python."""
    global seed
    seed = (seed * 1103515245 + 12345) % 2**31
    return (seed >> 8) % limit


def colour() -> str:
    return f"#{below(4096):03x}"


def point() -> str:
    return f"{below(800)} {below(800)}"


def gradient(i: int) -> str:
    kind = "radialGradient" if i % 2 else "linearGradient"
    return (
        f'<{kind} id="g{i}"><stop stop-color="{colour()}"/>'
        f'<stop offset="1" stop-color="{colour()}" stop-opacity=".3"/></{kind}>'
    )


def path(i: int) -> str:
    curves = f"M{point()}" + "".join(f"C{point()} {point()} {point()}" for _ in range(2))
    effect = ' filter="url(#blur)"' if i % 60 == 0 else ' stroke-dasharray="9 4"' if i % 3 == 0 else ""
    fill = f"url(#g{below(8)})" if i % 4 == 0 else "none"
    return (
        f'<path d="{curves}" fill="{fill}" stroke="{colour()}" stroke-width="{1 + below(5)}"'
        f' stroke-linejoin="round"{effect}/>'
    )


gradients = "\n".join(gradient(i) for i in range(8))
paths = "\n".join(path(i) for i in range(240))
print(f"""\
<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 800"><defs>
<filter id="blur"><feGaussianBlur stdDeviation="4"/></filter>
<filter id="rock"><feTurbulence baseFrequency=".03" numOctaves="2"/>\
<feDiffuseLighting surfaceScale="3"><feDistantLight azimuth="40" elevation="50"/></feDiffuseLighting></filter>
<clipPath id="clip"><circle cx="400" cy="400" r="380"/></clipPath>
{gradients}
</defs><rect width="400" height="400" filter="url(#rock)"/><g clip-path="url(#clip)">
{paths}</g></svg>""")
