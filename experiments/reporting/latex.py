"""A table as LaTeX."""

ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " ", "\r": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
    | {"ε": r"$\varepsilon$", "µ": r"$\mu$"}
)
LONGEST_LINE = 45


def tabular(columns: list[str], rows: list[list[str]], caption: str) -> str:
    header, *body = (" & ".join(cell.translate(ESCAPES) for cell in row) + r" \\" for row in (columns, *rows))
    is_long = [max(map(len, cells)) > LONGEST_LINE for cells in zip(columns, *rows, strict=True)]
    kinds = "".join(rf"p{{{0.55 / sum(is_long):.2f}\linewidth}}" if wraps else "l" for wraps in is_long)
    comments = [f"% {caption.translate(ESCAPES)}", r"% Needs \usepackage{booktabs}."]
    lines = [*comments, rf"\begin{{tabular}}{{{kinds}}}", r"\toprule", header, r"\midrule", *body]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
