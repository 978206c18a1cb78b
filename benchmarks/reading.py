"""Reading beside markitdown, at two sizes. Run with `uv run --with 'markitdown[docx,pdf,pptx,xlsx]'`.

Each figure is the best of three, in one process, after imports.
"""

import tempfile
import timeit
from pathlib import Path

from markitdown import MarkItDown

from athlete_tools.documents import formats
from athlete_tools.documents.docx import writing as word
from athlete_tools.documents.pdf import writing as pdf
from athlete_tools.documents.pptx import writing as slides
from benchmarks import inputs
from benchmarks.bench import header, row

KINDS = {
    "docx": ("sections", 30, lambda size: word.write(inputs.markdown(size), Path)),
    "pptx": ("sections", 15, lambda size: slides.write(inputs.markdown(size), Path)),
    "pdf": ("sections", 30, lambda size: pdf.write(inputs.markdown(size), Path)),
    "xlsx": ("rows", 10_000, inputs.workbook),
}


def best(read, file):
    return min(timeit.repeat(lambda: read(file), number=1, repeat=3))


def main():
    header("File", "Athlete", "markitdown", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        for kind, (unit, small, make) in KINDS.items():
            for size in (small, 10 * small):
                (file := Path(folder, f"a.{kind}")).write_bytes(make(size))
                ours, theirs = best(formats.read, file), best(MarkItDown().convert, file)
                row(f"{kind}, {size:,} {unit}", ours, theirs, f"{theirs / ours:.1f}x")


if __name__ == "__main__":
    main()
