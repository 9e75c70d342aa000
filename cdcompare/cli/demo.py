"""`cdcompare demo`: two real data sets through the path that `compare` takes."""

from contextlib import ExitStack
from pathlib import Path

from cdcompare.cli.options import Out, Overwrite
from cdcompare.cli.output import output_folder
from cdcompare.cli.results import FILES, MODEL, print_analysis, print_written, write_analysis
from cdcompare.cli.terminal import progress

_PICTURE = "demo.png"
_SOURCES = {
    "geyser": "Eruptions of Old Faithful, in minutes (Azzalini and Bowman, 1990)",
    "breast_cancer": "Days to recurrence or death in the German Breast Cancer Study "
    "(Schumacher et al., 1994)",
}


def demo(out: Out = Path("cdcompare-demo"), overwrite: Overwrite = False) -> None:
    """Analyse Old Faithful and a censored cohort; needs no file.

    Writes demo.png, and the files of `compare` in a folder for each data set.

    \b
    Examples:
      cdcompare demo
      cdcompare demo --out tour --overwrite
    """
    with ExitStack() as stack:
        scratch = stack.enter_context(output_folder(out, [_PICTURE], overwrite))
        folders = [
            stack.enter_context(output_folder(out / s, FILES, overwrite, (), [MODEL]))
            for s in _SOURCES
        ]
        step = stack.enter_context(progress())
        from cdcompare.report.demo import analyse_cohort, analyse_geyser, draw_overview

        analyses = analyse_geyser(step), analyse_cohort(step)
        step("Writing the reports")
        for analysis, folder, source in zip(analyses, folders, _SOURCES.values(), strict=True):
            write_analysis(analysis, folder, source, "cdcompare demo")
        draw_overview(*analyses, scratch / _PICTURE)
    for analysis, source in zip(analyses, _SOURCES.values(), strict=True):
        print(f"== {source}")
        print_analysis(analysis)
        print()
    print(f"Wrote {out / _PICTURE}")
    for name in _SOURCES:
        print_written(out / name)
