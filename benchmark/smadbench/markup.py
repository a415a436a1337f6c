"""Tables of text, in Markdown and LaTeX. No name in them can become markup."""

import re
from dataclasses import dataclass

_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # After a row's end they would be arguments.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "≤": r"$\le$",
    "≈": r"$\approx$",
    "±": r"$\pm$",
    "†": r"$\dagger$",
}


@dataclass(frozen=True)
class TextTable:
    title: str
    columns: dict[str, list[str]]
    notes: list[str]

    @property
    def rows(self) -> list[list[str]]:
        """The headings, then the cells."""
        return [list(self.columns), *map(list, zip(*self.columns.values(), strict=True))]

    def markdown(self) -> str:
        lines = [f"| {' | '.join(map(markdown_text, row))} |" for row in self.rows]
        lines.insert(1, "|" + " --- |" * len(self.columns))
        title, notes = f"**{markdown_text(self.title)}**", map(markdown_text, self.notes)
        return "\n\n".join([title, "\n".join(lines), *notes]) + "\n"

    def latex(self) -> str:
        """It needs the packages booktabs and graphicx."""
        head, *body = (" & ".join(map(latex_text, row)) + r" \\" for row in self.rows)
        caption = latex_text(" ".join([f"{self.title}.", *self.notes]))
        lines = [
            r"\begin{table*}",
            rf"\caption{{{caption}}}",
            r"\resizebox{\linewidth}{!}{%",
            rf"\begin{{tabular}}{{{'l' * len(self.columns)}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"


def markdown_text(text: str) -> str:
    markup = r"[\\`*<>|!#&~$]|\](?=[(\[:])|(?<!\w)_+|_+(?!\w)"
    return re.sub(markup, lambda found: "\\" + "\\".join(found[0]), " ".join(text.split()))


def latex_text(text: str) -> str:
    return "".join(_LATEX.get(sign, sign) for sign in " ".join(text.split()))


def size_text(size: float) -> str:
    unit = min((len(str(int(size))) - 1) // 3, 4)
    return f"{size / 1000**unit:.{1 if unit else 0}f} {('B', 'kB', 'MB', 'GB', 'TB')[unit]}"
