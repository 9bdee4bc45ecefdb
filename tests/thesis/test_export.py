import pm4py
import pytest

from drift_tasks.detection.thesis.export import model_files
from drift_tasks.log.eventlog import EventLog
from drift_tasks.simulation import SimulationSettings, simulate
from tests.thesis import naive


def read_back(log, folder):
    for suffix, data in model_files(log).items():
        (folder / f"model{suffix}").write_bytes(data)
    return pm4py.read_pnml(str(folder / "model.pnml")), pm4py.read_bpmn(str(folder / "model.bpmn"))


def test_both_files_hold_the_process_without_its_noise(tmp_path):
    clean, noisy = (simulate(SimulationSettings(drifts=0, noise=noise)).log for noise in (0, 0.1))
    net, diagram = read_back(noisy, tmp_path)
    for model in (net, pm4py.convert_to_petri_net(diagram)):
        for trace in set(clean.traces()[:30]):
            assert naive.deviations(trace, model) == 0
            assert naive.deviations(trace[:-2] + trace[-1:], model) == 1
    nodes = diagram.get_nodes()
    assert len({(node.get_x(), node.get_y()) for node in nodes}) == len(nodes)


@pytest.mark.parametrize(("name", "written"), [('<a b="&">é', '<a b="&">é'), ("a\0b", "a\ufffdb")])
def test_names_stay_text(name, written, tmp_path):
    (net, _, _), diagram = read_back(EventLog.from_traces([["first", name]]), tmp_path)
    assert {transition.label for transition in net.transitions} == {"first", written}
    assert written in {node.get_name() for node in diagram.get_nodes()}


def test_cases_without_events_have_a_model():
    assert set(model_files(EventLog.from_traces([[]]))) == {".pnml", ".bpmn"}
