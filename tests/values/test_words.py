from toolkeep.values.words import name_words, sentences


def test_the_words_of_a_name():
    assert name_words("getHTTPStatus_v2.now") == ["get", "http", "status", "v", "2", "now"]


def test_an_abbreviation_ends_no_sentence():
    said = ["Call Dr. J. Smith on Mar. 3 at 5 p.m. sharp.", "Is it 2.5?", "好。", "Rooms:", "Hall"]
    assert sentences(f"{said[0]} {said[1]} {said[2]}{said[3]}\n{said[4]}") == said
