from pathlib import Path

import polars as pl
import pytest
from paimon_lake import Catalog, InvalidInputError, Table, scan_paimon, write_paimon

ROWS = pl.DataFrame({"id": [1]})


@pytest.mark.parametrize("key", ["s3.secret-key", "ssl.private-key"])
def test_an_option_that_grants_access_is_masked(path, key):
    write_paimon(path, ROWS, options={key: "hunter2", "team": "ops"})
    assert Table(path).options == {key: "******", "team": "ops"}
    with pytest.raises(InvalidInputError, match=key) as mismatch:
        write_paimon(path, ROWS, options={key: "hunter3"})
    assert "hunter" not in str(mismatch.value)
    write_paimon(path, ROWS, options={key: "hunter2"})


@pytest.mark.parametrize("spelled", [str, Path])
@pytest.mark.parametrize("call", [Catalog, Table, scan_paimon, lambda to: write_paimon(to, ROWS)])
def test_a_url_with_a_login_is_refused_and_not_shown(call, spelled):
    with pytest.raises(InvalidInputError, match=r"\*@bucket/t") as refusal:
        call(spelled("s3://key:hun/ter2@bucket/t"))
    assert "ter2" not in repr(refusal.value)
