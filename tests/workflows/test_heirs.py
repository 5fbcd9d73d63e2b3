import pytest
import tiny

from toolkeep.data.reading.inputs import read_inputs
from toolkeep.workflows.retire import same_topic, topic


def takes_over(old, new):
    return same_topic(topic(old), topic(new))


def test_a_shared_sentence_frame_is_no_takeover():
    assert not takes_over(tiny.examples("lamp"), tiny.examples("fan"))
    assert takes_over(tiny.examples("lamp"), tiny.examples("lamp", calling="door")[::3])


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("sgd/Buses_1", "sgd/Buses_2", True),
        ("sgd/Weather_1", "snips/get_weather", True),
        ("sgd/RentalCars_1", "sgd/RentalCars_2", True),
        ("sgd/Buses_1", "sgd/Flights_1", False),
        ("sgd/Buses_1", "sgd/Weather_1", False),
        ("snips/play_music", "snips/add_to_playlist", False),
        ("snips/search_creative_work", "snips/search_screening_event", False),
    ],
)
def test_real_services(shared, old, new, expected):
    assert takes_over(*(read_inputs([shared / "data" / name]).train for name in (old, new))) == expected
