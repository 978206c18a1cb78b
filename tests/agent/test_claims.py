import pytest

from athlete.agent.gate.claims import DOCUMENTS, OTHERS, claims


def unmet(reply, *files):
    return [claim.name for claim in claims(reply, DOCUMENTS + OTHERS) if not claim.among(f"/w/{f}" for f in files)]


@pytest.mark.parametrize(
    ("reply", "file"),
    [
        ("Saved report.docx.", "report.docx"),
        ("Saved **out/report.docx**, as asked", "out/report.docx"),
        ("See `./report.docx`", "report.docx"),
        ("See _report.docx_", "report.docx"),
        ("See [the report](/w/out/my%20report.pdf)", "out/my report.pdf"),
        ("Saved final\\_v2.xlsx", "final_v2.xlsx"),
        ("已生成报告report.docx，请查收", "report.docx"),
        ("文件是《季度 报告.xlsx》", "inbox/季度 报告.xlsx"),
        ("I read sales (2).xlsx", "inbox/sales (2).xlsx"),
        ("Packed into site.tar.gz", "site.tar.gz"),
    ],
)
def test_a_named_file_is_a_claim_that_only_that_file_meets(reply, file):
    assert unmet(reply, file) == []
    assert len(unmet(reply, "other.docx")) == 1


@pytest.mark.parametrize(
    ("reply", "file"),
    [("Saved final_report.docx", "report.docx"), ("Saved out/a.pdf", "a.pdf"), ("见《年度报告.docx》", "报告.docx")],
)
def test_a_file_of_a_similar_name_does_not_meet_a_claim(reply, file):
    assert unmet(reply, file)


@pytest.mark.parametrize(
    "reply",
    [
        "From https://example.com/paper.pdf and www.example.com/a.docx",
        "```python\nopen('report.xlsx')\n```",
        "Send a .docx or any *.pdf file",
        "Call page.pdf() or edit main.py",
        "Named like {month}.csv",
    ],
)
def test_addresses_code_and_kinds_of_file_are_no_claims(reply):
    assert unmet(reply) == []
