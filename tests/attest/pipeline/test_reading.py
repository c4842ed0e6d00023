"""The settings of run.toml that say how its tables are read."""

from attest.pipeline.settings import Project
from provenance.tables import read_table


def test_where_form_and_thousands(tmp_path):
    rows = "".join(f"{n} {'north' if n < 5 else 'south'} 1,{n}00 {n % 2}\n" for n in range(1, 9))
    (tmp_path / "rows.dat").write_text("id site x label\n" + rows)
    (tmp_path / "run.toml").write_text(
        '[data]\ntrain = "rows.dat"\nevaluation = "rows.dat"\ndrop = ["site"]\n'
        'where = "site=north"\nform = "spaces"\nthousands = ","\n[preprocessing]\ndimensions = 1\n'
    )
    project = Project.load(tmp_path / "run.toml")
    fitted = project.encode().fitted
    assert (fitted.train.ids, fitted.low, fitted.high) == (list("1234"), [1100], [1400])
    assert len(read_table(project.table("rows.dat", filtered=False), expect=["id"]).text("id")) == 8
