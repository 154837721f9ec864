"""Languages are told apart, and each one's stop words go while its content words stay."""

import random
from itertools import product
from string import ascii_lowercase

import pytest

from dpgm.data.corpus import Corpus
from dpgm.data.text import joining, languages
from dpgm.errors import InputError

# A sample, words that must stay, and words that must go.
SAMPLES = {
    "en": (
        "The state of the world is that a bill on fire safety was passed, and they don't like it.",
        "state world bill fire",
        "the don't",
    ),
    "de": (
        "Das Recht auf Bildung ist nicht verhandelbar, und wir haben es auch im Gesetz verankert.",
        "recht bildung",
        "das und",
    ),
    "fr": (
        "L'État et les régions sont dans une crise qui ne finit pas, mais nous gardons le monde en paix.",
        "état monde",
        "les dans",
    ),
    "es": (
        "El gobierno y los sindicatos hablan sobre la reforma, pero es muy difícil porque hay más paro.",
        "gobierno reforma",
        "los pero",
    ),
    "pt": (
        "O governo não quer uma reforma da saúde, e isso também foi muito criticado pelos médicos do país.",
        "governo saúde",
        "não uma",
    ),
    "it": (
        "Il governo non ha approvato la riforma della scuola, perché gli studenti sono anche più critici.",
        "governo scuola",
        "della gli",
    ),
    "nl": (
        "De regering heeft het plan voor een nieuwe brug niet goedgekeurd, maar ook geen geld gevonden.",
        "regering brug",
        "het een",
    ),
    "sv": (
        "Regeringen har inte beslutat att bygga ett sjukhus, och det är också mycket dyrt för staden.",
        "sjukhus staden",
        "och inte",
    ),
    "pl": (
        "Rząd nie zgadza się na reformę, która jest już gotowa, ale może także zmienić podatki dla firm.",
        "rząd podatki",
        "się jest",
    ),
    "tr": (
        "IŞIK ve İSTANBUL için bir proje olarak Türkiye'nin daha çok ışık alması bu yıl planlandı.",
        "ışık istanbul türkiye",
        "için işik nin",
    ),
    "ru": (
        "Правительство заявило, что это не только война, но и МИР, который мы уже строим для страны.",
        "правительство мир",
        "что это",
    ),
    "uk": ("Уряд заявив, що це не тільки війна, але також мир, який ми вже будуємо для країни.", "уряд мир", "що але"),
    "el": ("Η ΟΔΟΣ και η οδός που είναι στην πόλη δεν θα κλείσει για το κοινό.", "οδός πόλη", "και οδος"),
    "ar": (
        "قالت الحكومة إن الاقتصاد في هذا العام على ما يرام مع زيادة من الصادرات 2020",
        "الحكومة الاقتصاد",
        "في على 2020",
    ),
    "hi": ("सरकार ने कहा कि यह योजना किसानों के लिए है और इस से शिक्षा में सुधार होगा।", "सरकार शिक्षा", "के में"),
    "zh": ("我们在北京研究的是经济政策，因为政府也没有解决这个问题。", "经济 政府", "的 我们"),
    "ja": (
        "この研究は東京の大学で行われました。その結果について政府から発表があります。また経済など",
        "研究 政府",
        "この について",
    ),
    "th": ("รัฐบาลได้ประกาศนโยบายที่จะช่วยเกษตรกรในประเทศและไม่มีการขึ้นภาษี", "รัฐบาล นโยบาย", "และ ที่"),
}


def words_of(corpus, row):
    return {corpus.vocabulary[column] for column in corpus.counts[[row]].indices}


@pytest.mark.parametrize("code", SAMPLES)
def test_a_language_is_detected_and_its_stop_words_dropped(code):
    text, content, function = SAMPLES[code]
    corpus = Corpus.from_texts([text])
    assert [language.code for language in corpus.tokenizer.languages] == [code]
    assert set(content.split()) <= set(corpus.vocabulary)
    assert not set(function.split()) & set(corpus.vocabulary)
    assert corpus.account.warnings == []


def test_a_corpus_of_many_languages():
    codes = ["en", "de", "fr", "tr", "ru", "el", "ar", "hi", "zh", "th"]
    corpus = Corpus.from_texts([SAMPLES[code][0] for code in codes])
    assert {language.code for language in corpus.tokenizer.languages} == set(codes)
    for row, code in enumerate(codes):
        assert set(SAMPLES[code][1].split()) <= words_of(corpus, row)
        assert not set(SAMPLES[code][2].split()) & words_of(corpus, row)


def test_one_languages_stop_words_spare_anothers_content_words():
    texts = [
        "The man would die in the war with his hat, and his son took the car to India.",
        "Man war nicht da, und die Frau hat das Auto auch nicht gesehen, the end ist nah.",
        "Il a pris son vélo, car le train et les bus ne sont pas dans la ville.",
        SAMPLES["tr"][0],
        "Man dies, war ends",
        *[SAMPLES["de"][0]] * 3,
    ]
    corpus = Corpus.from_texts(texts)
    assert words_of(corpus, 0) == {"man", "die", "war", "hat", "son", "took", "car", "india"}
    assert words_of(corpus, 1) == {"frau", "auto", "gesehen", "end", "nah"}
    assert words_of(corpus, 2) == {"pris", "vélo", "train", "bus", "ville"}
    assert words_of(corpus, 4) == {"man", "dies", "war", "ends"}
    assert corpus.account.facts["Languages"].startswith("German (")


def test_a_few_foreign_names_do_not_make_a_language():
    texts = [SAMPLES["en"][0]] * 20 + ["Ludwig van der Rohe, war architect", "Los Angeles, La Paz, son"]
    assert [language.code for language in Corpus.from_texts(texts).tokenizer.languages] == ["en"]


def test_capitals_get_back_their_sharp_s_only_where_nothing_else_is_meant():
    corpus = Corpus.from_texts(["STRASSE Straße Masse Maße"], language="de")
    assert corpus.vocabulary == ["masse", "maße", "straße"]


def test_an_unknown_language_keeps_its_words_and_is_reported():
    corpus = Corpus.from_texts(["Serikali imetangaza mpango mpya kwa wakulima nchini"])
    assert len(corpus.vocabulary) == 7
    assert "No language was recognised" in corpus.account.warnings[0]


@pytest.mark.parametrize("name", ["de", "German", "de-AT", ["de"]])
def test_a_language_can_be_named(name):
    assert Corpus.from_texts(["die Katze war hier"], language=name).vocabulary == ["katze"]


def test_a_language_without_a_list_is_refused():
    with pytest.raises(InputError, match=r"no stop list for the language 'xx'.*--stop-words"):
        Corpus.from_texts(["words"], language="xx")


def test_markers_are_not_content_words_of_english():
    content = {"war", "man", "die", "hat", "car", "son", "men", "door", "pain", "come", "era", "ton", "bin", "mit"}
    assert not content & set().union(*(language.markers for language in languages.known().values()))


def test_chinese_names_that_the_dictionary_lacks_are_put_together():
    others = ["研究经济政策", "参加国际比赛", "喜欢音乐电影", "支持教育改革", "访问日本东京", "讨论环境问题"]
    corpus = Corpus.from_texts([f"姚明{other}" for other in others] + others * 5)
    assert "姚明" in corpus.vocabulary
    assert not {"姚", "明", "经济政策"} & set(corpus.vocabulary)


def test_documents_without_markers_lose_the_stop_words_that_are_content_nowhere():
    corpus = Corpus.from_texts(["The war and the peace", SAMPLES["de"][0], "war can also end"] * 6)
    assert words_of(corpus, 2) == {"war", "end"}


def test_only_common_lone_chinese_characters_go_and_only_from_a_rich_vocabulary(monkeypatch):
    texts = ["我们研究经济政策，猫，狗"] * 9 + ["鱼"]
    assert {"猫", "狗", "鱼"} <= set(Corpus.from_texts(texts).vocabulary)
    monkeypatch.setattr(joining, "_RICH_VOCABULARY", 3)
    monkeypatch.setattr(joining, "_COMMON_CHARACTER", 0.1)
    assert set(Corpus.from_texts(texts, keep_words="猫").vocabulary) == {"研究", "经济", "政策", "猫", "鱼"}
    classical = [*texts, *["山，水，天，人"] * 20]
    assert {"山", "狗"} <= set(Corpus.from_texts(classical).vocabulary)


@pytest.mark.parametrize("length", [2, 3])
def test_random_strings_are_words_of_no_language(length):
    words = ["".join(letters) for letters in product(ascii_lowercase, repeat=length)]
    random.Random(0).shuffle(words)
    corpus = Corpus.from_texts([" ".join(words[start::40]) for start in range(40)], min_df=1)
    assert corpus.vocabulary == sorted(words)


def test_foreign_articles_do_not_cost_english_its_words():
    english = "The UN said that the van with the hay was a con, and the ad was in the bio."
    corpus = Corpus.from_texts(
        [english, *(SAMPLES[code][0] for code in ("fr", "es", "nl"))], language="en,fr,es,nl,la,hr"
    )
    assert words_of(corpus, 0) == {"un", "said", "van", "hay", "con", "ad", "bio"}


def test_capitals_are_acronyms_unless_the_corpus_shouts_them():
    texts = ["The WHO told us who it is, and the US agreed.", "I LOVED IT and the film. SEE IT NOW", "The U.S. is far"]
    corpus = Corpus.from_texts(texts)
    assert words_of(corpus, 0) == {"w.h.o.", "told", "u.s.", "agreed"}
    assert words_of(corpus, 1) == {"loved", "film", "see"}
    assert "i.t." in Corpus.from_texts(texts, keep_words="IT").vocabulary
    assert Corpus.from_texts(["HELP US TO SEE THE U.S. NOW"]).counts.toarray().tolist() == [[1, 1, 1]]


def test_arabic_stop_words_go_with_or_without_their_vowel_marks():
    corpus = Corpus.from_texts(["ذَهَبَ إِلَى البَيْتِ فِي هَذَا"])
    assert set(corpus.vocabulary) == {"ذَهَبَ", "البَيْتِ"}


def test_persian_typed_with_arabic_letters():
    persian = "این کتاب را که در از"
    corpus = Corpus.from_texts([persian, persian.replace("\u06cc", "\u064a").replace("\u06a9", "\u0643")])
    assert (corpus.vocabulary, corpus.counts.sum()) == (["کتاب"], 2)


def test_two_markers_tell_a_language_in_another_script():
    corpus = Corpus.from_texts(["The bank is in the city", "東京の銀行について"] * 5)
    assert words_of(corpus, 1) == {"東京", "銀行"}
