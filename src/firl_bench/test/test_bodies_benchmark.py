import re

import pytest

from firl_bench.bodies.query_scores import score_queries
from firl_geometry.errors import FirlError
from firl_tools.cli import main


def test_the_general_solver_matches_the_table(shared, capsys):
    reference = str(shared / "reference")
    assert (
        main(["bench", "bodies", "--part", "se2", "--queries", "8", "--reference", reference]) == 0
    )
    printed = capsys.readouterr().out
    ratios = re.findall(r"time / the table's \| (\S+)", printed)
    assert printed.count("8 of 8") == len(ratios) == 2 and max(map(float, ratios)) < 1.01


@pytest.mark.parametrize("part", ["arm", "drift", "mobile"])
def test_a_part_of_the_benchmark_passes(part, capsys):
    assert main(["bench", "bodies", "--part", part, "--queries", "1", "--seed", "0"]) == 0
    assert "1 of 1 queries" in capsys.readouterr().out


def test_a_failed_query_or_a_missed_bound_fails_the_benchmark():
    def measure(query):
        if not query:
            raise FirlError("no luck")
        return {"size": query}

    tries = [1, 2], [1, 0], [1, 3]
    scores = [score_queries("", queries, measure, {"size": (0, 2)}) for queries in tries]
    assert [each.passed for each in scores] == [True, False, False]
    assert not score_queries("", [1, 2], measure, means={"size": 1.4}).passed
    assert "1 of 2 queries were solved. Query 2 failed: no luck" in scores[1].table
