"""Owners, against the real services in this process."""

import datetime
import io
import os
import pickle

import blindprop
import numpy as np
import pytest
from blindprop import errors
from blindprop._commands import COMMANDS, COUNTERPARTS

TINY = {"hidden": 0, "optimizer": "sgd", "epochs": 4, "holdout": 0}


@pytest.fixture(scope="module")
def consortium():
    with blindprop.Consortium(["North", "South", "East"], quiet=True) as running:
        yield running
    assert not running.folder.exists()


@pytest.fixture
def study(consortium, visits, request):
    """North and South each upload 30 of `study.rows`."""
    north, south, _ = consortium.owners
    rows = visits.loc[:59, ["patient", "weight", "relapse"]]
    schema, ends = blindprop.draft_schema(visits[rows.columns]), datetime.date(2099, 1, 31)
    study = north.create_study(request.node.name[:40], schema=schema, member=south, upload=rows[:30], ends=ends)
    south.upload(study, rows[30:])
    study.rows = rows
    return study


def approve_all(owners, job, **flags):
    for owner in owners:
        review = owner.review(job)
        print(review)
        owner.approve(review, **flags)


def test_every_command_has_its_counterpart():
    for name in blindprop.__all__:
        getattr(blindprop, name)
    assert set(COMMANDS) - {"completions"} == set(COUNTERPARTS)


def test_a_job_gives_the_model_of_the_dry_run_which_then_answers_queries(consortium, study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    north, south, east = consortium.owners
    job = north.propose(study, exact=True, **TINY)
    with pytest.raises(errors.ApprovalError, match="if you accept that, pass exact=True"):
        approve_all([north], job)
    with pytest.raises(errors.JobError, match="`Owner.watch` waits for it"):
        south.fetch(job)
    approve_all([north, south], job, exact=True)
    assert north.watch(job).status.state == "finished"
    result = south.fetch(job)
    assert result.model_sha256 == north.dry_run([study.rows[:30], study.rows[30:]], study=study, **TINY).model_sha256
    assert "South" in north.ethics(job=job).html

    north.publish_model(result.model, name="risk", grant=east, quota=5)
    review = south.review_model("risk")
    assert "North" in str(review)
    south.approve_model(review)
    assert north.publish_model(result.model, name="risk", grant=east, quota=5).live
    assert len(north.grant_model("risk", [east, south]).grants) >= 2
    answers = east.query("risk", study.rows[7:10])
    assert answers.id.equals(study.rows.patient[7:10])
    np.testing.assert_allclose(answers.probability_True, result.model.predict_proba(study.rows[7:10])[:, 1], atol=0.01)
    assert east.rank("risk", study.rows[7:9]).higher == answers.id[answers.probability_True[:2].idxmax()]
    with pytest.raises(errors.Error, match="quota"):
        east.query("risk", study.rows[:1])
    assert east.unpin_model("risk").was_pinned
    north.withdraw_model("risk", yes=True)
    assert east.models().empty
    assert os.listdir() == []


def test_approving_takes_ones_own_review_once_it_was_shown(consortium, study):
    north, south, _ = consortium.owners
    first = north.propose(study, **TINY)
    print(first)
    for name in study.name, first.id, first, north.study(study):
        with pytest.raises(errors.ApprovalError, match="your own review"):
            south.approve(name)
    review = south.review(study.name)
    with pytest.raises(errors.ApprovalError, match="has not been shown"):
        south.approve(review)
    assert north.review(first).approved_by == []

    assert "Of your budget" in review._repr_html_()
    second = north.propose(study, epsilon=12, **TINY)
    south.approve(review)
    assert (north.review(first).approved_by, north.review(second).approved_by) == ([south.fingerprint], [])
    assert south.budget(study).promised == [first.id]
    assert north.cancel(first).status.state == "cancelled"


@pytest.mark.filterwarnings("ignore:South has asked for the pseudonyms")
def test_what_cannot_be_undone_asks_first(consortium, study, monkeypatch):
    north, south, east = consortium.owners
    with pytest.raises(errors.InputError, match="nothing was done; answer y, or pass yes=True"):
        south.withdraw(study)
    assert len(north.study(study).uploads) == 2
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    south.withdraw(study)
    assert len(north.study(study).uploads) == 1
    assert list(north.invite(study, east).members.organisation) == ["North", "South", "East"]
    north.remove(study, south, yes=True)
    east.leave(study, yes=True)
    assert list(north.study(study).members.organisation) == ["North"]


def test_an_owner_shares_its_home_with_the_program_and_holds_no_key(consortium, tmp_path, program):
    owner = blindprop.Owner(tmp_path / "west")
    with pytest.raises(errors.NotRegisteredError, match="run `Owner.register`"):
        owner.status()
    assert owner.register(organisation="West", contact="here", **consortium.addresses).standing == "pending"
    consortium.activate(owner)
    assert program("--home", owner.home, "status") == owner.status().to_dict()
    assert owner.public_key().public_key != owner.rotate_key().public_key
    assert len(owner.audit()) > 0 and owner.studies().empty
    with pytest.raises(errors.NotFoundError):
        owner.study("absent")
    assert vars(pickle.loads(pickle.dumps(owner))) == {"home": tmp_path / "west", "quiet": False}
    with pytest.raises(TypeError, match="cannot be copied"):
        pickle.dumps(consortium)


def test_a_consortium_goes_on_from_its_folder(tmp_path, visits):
    with blindprop.Consortium(["North"], folder=tmp_path) as first:
        first.owners[0].create_study("kept", schema=blindprop.draft_schema(visits))
    with blindprop.Consortium(["North"], folder=tmp_path) as second:
        assert list(second.owners[0].studies().name) == ["kept"]


def test_a_split_agent_classifies_frames_and_receives_from_a_collector(consortium, visits, tmp_path):
    north, agent, collector = consortium.owners[0], tmp_path / "own.agent", tmp_path / "hub.collector"
    readings = visits[["patient", "weight", "smoker", "relapse"]]
    assert north.train_agent(readings, out=agent, hidden=20, matrix=128).accuracy > 0.7
    north.make_pads(agent, count=8)
    north.issue_credential(agent, name="phone", out=tmp_path / "phone.credential")
    device, rows = blindprop.Owner(tmp_path / "no-home"), readings[10:15]
    decisions = device.classify(agent, rows, credential=tmp_path / "phone.credential")
    assert decisions.equals(device.classify(agent, rows, local=True)) and decisions.id.equals(rows.patient)
    assert north.show_agent(agent).pads == 3

    north.make_collector(agent, out=collector)
    north.make_pads(agent, count=5, collector=collector)
    assert device.send(collector, rows).rows == 5
    for _ in range(2):
        letters = north.receive(agent)
        assert list(letters.prediction) == list(decisions.prediction)
    north.acknowledge(agent, letters.letter.unique())
    assert north.receive(agent).empty
    north.revoke_credential("phone")
    assert set(north.credentials().name) >= {"hub"}
