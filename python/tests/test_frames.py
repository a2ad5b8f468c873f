"""A data frame is read as its file is."""

import datetime
import decimal
import uuid

import blindprop
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from blindprop.errors import DataError, KeywordError

QUICK = {"label": "relapse", "seed": 3, "epochs": 3}


def test_a_pandas_frame_gives_the_result_of_its_file(visits, tmp_path, program):
    visits.to_csv(tmp_path / "visits.csv", index=False)
    of_file = program("dry-run", tmp_path / "visits.csv", "--label=relapse", "--seed=3", "--epochs=3")
    assert blindprop.dry_run(visits, **QUICK).to_dict() == of_file
    for same in pd.read_csv(tmp_path / "visits.csv"), visits.set_index("patient"), visits.convert_dtypes():
        assert blindprop.dry_run(same, **QUICK).model_sha256 == of_file["model_sha256"]


def test_polars_and_pyarrow_give_the_model_of_their_file(visits, tmp_path):
    frame = pl.from_pandas(visits)
    frame.write_csv(tmp_path / "visits.csv")
    expected = blindprop.dry_run(tmp_path / "visits.csv", **QUICK).model_sha256
    table = pa.Table.from_pandas(visits)
    in_pieces = pa.RecordBatchReader.from_batches(table.schema, table.to_batches(max_chunksize=7))
    for same in frame, pl.concat([frame[:50], frame[50:]], rechunk=False), table, in_pieces:
        assert blindprop.dry_run(same, **QUICK).model_sha256 == expected


STEPS = np.arange(60) * 7 % 20
DAYS = [datetime.date(2024, 1, 1 + step) for step in STEPS]


@pytest.mark.parametrize(
    ("cells", "texts"),
    [
        *((pa.array(STEPS).cast(kind), STEPS) for kind in (pa.int8(), pa.uint64(), pa.float32())),
        (pa.array(STEPS.astype(np.float16)), STEPS),
        (pa.array([decimal.Decimal(f"1.{step:03}") for step in STEPS]), 1 + STEPS / 1000),
        (pa.array(DAYS, pa.date64()), DAYS),
        (pa.array(DAYS).cast(pa.timestamp("ns")).cast(pa.timestamp("ns", "Asia/Tokyo")), DAYS),
        (pa.array([datetime.time(step, 30) for step in STEPS]), [f"{step:02}:30" for step in STEPS]),
        (pa.array(STEPS * 43_200_000, pa.duration("ms")), STEPS / 2),
        (pa.array([[b"a", b"b", None][step % 3] for step in STEPS]), [["a", "b", ""][step % 3] for step in STEPS]),
        (pa.array(STEPS % 3).dictionary_encode(), STEPS % 3),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_each_arrow_type_is_read_as_its_text(cells, texts):
    def model(column):
        table = pa.table({"x": column, "y": STEPS % 2})
        return blindprop.dry_run(table, epochs=2, holdout=0).model_sha256

    assert model(cells) == model([str(text) for text in texts])


def test_pandas_columns_without_an_arrow_type_are_read_as_in_a_file(visits, tmp_path):
    odd = visits.assign(
        patient=[uuid.UUID(int=row * 7919 + 1) for row in range(len(visits))],
        band=pd.cut(visits.weight, [0, 70, 90, 200]),
        dose=[[1, 2.5, "none given"][row % 3] for row in range(len(visits))],
        month=visits.admitted.dt.to_period("M"),
    )
    odd.to_csv(tmp_path / "odd.csv", index=False)
    result = blindprop.dry_run(odd, **QUICK)
    assert {"band", "dose"} <= set(result.model.columns)
    assert result.model_sha256 == blindprop.dry_run(tmp_path / "odd.csv", **QUICK).model_sha256


def test_a_column_of_lists_is_left_out_with_a_note(visits, capsys):
    result = blindprop.dry_run(visits.assign(codes=[[1, 2]] * len(visits)), **QUICK)
    assert "codes" not in result.model.columns
    assert 'left out "codes": it holds lists or records' in capsys.readouterr().err


def test_a_row_that_equals_the_numbers_of_the_columns_is_a_row():
    frame = pd.DataFrame(np.random.default_rng(1).integers(0, 2, (80, 2)))
    assert blindprop.dry_run(frame, label=1, epochs=4).rows == 80


def test_a_fault_has_its_row_its_column_and_a_keyword_as_remedy(visits):
    schema = blindprop.draft_schema(visits, label="relapse")
    visits.loc[41, "weight"] = 9000
    with pytest.raises(DataError, match=r'^South, row 42, column "weight": .*pass out_of_range="clamp"'):
        blindprop.check({"South": visits}, schema=schema)
    assert blindprop.check(visits, schema=schema, out_of_range="clamp").columns.out_of_range.sum() == 1


def test_frames_join_by_id_and_a_name_may_hold_a_comma(visits):
    visits = visits.rename(columns={"marker": "marker, serum"})
    clinic, lab = (
        visits.drop(columns="marker, serum"),
        visits[["patient", "marker, serum"]].sample(frac=1, random_state=1),
    )
    assert "marker, serum" in blindprop.dry_run([clinic, lab], **QUICK).model.columns
    assert blindprop.dry_run(visits, ignore=["marker, serum"], **QUICK).model_sha256 == (
        blindprop.dry_run(clinic, **QUICK).model_sha256
    )


def test_what_is_no_table_is_refused(visits):
    with pytest.raises(KeywordError, match="ndarray cannot be used here"):
        blindprop.dry_run(visits.to_numpy())
    with pytest.raises(DataError, match="no rows"):
        blindprop.dry_run(visits[:0])
    with pytest.raises(DataError, match="empty"):
        blindprop.dry_run(pd.DataFrame())
