from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tasks.rules.markdown import TANGLED, open_checkboxes, visible_characters, visible_text


@pytest.mark.parametrize(
    "hiding",
    [
        "<!-- HIDDEN -->",
        "a <!-- HIDDEN\nHIDDEN --> b",
        "<!--\n\n```\nHIDDEN\n```\n\n-->",
        "<div>\n`<!-- HIDDEN -->`\n</div>",
        "<div>\n\\<!-- HIDDEN -->\n</div>",
        "> a <span\n> title='HIDDEN'>b",
        '<img alt="a > HIDDEN" src="x.png">',
        "a <b title=HIDDEN HIDDEN>b",
        "a <?HIDDEN > HIDDEN ?> <![CDATA[ > HIDDEN ]]> <!HIDDEN>",
        "![HIDDEN [[HIDDEN]]](x.png)",
        pytest.param(f"![{'HIDDEN ' * 2000}](x.png)", id="long alternative text"),
        "![HIDDEN][i]\n\n[i]: x.png",
        '[a](u "HIDDEN") [a](u (HIDDEN)) [a](<u v> \'HIDDEN\' ) [a](u_(1) "\\" HIDDEN")',
        "[//]: # (HIDDEN)",
        '[a][HIDDEN]\n\n[HIDDEN]: u "HIDDEN"',
        "`[x]`\n\n[x]: HIDDEN",
        "```py HIDDEN\ncode\n```",
        "http://e.test/`a <!-- HIDDEN --> `",
        "`a\n\nb <!-- HIDDEN --> `",
    ],
)
def test_what_a_reader_cannot_see_is_dropped(hiding):
    shown = visible_text(f"Before\n\n{hiding}\n\nAfter")
    assert "HIDDEN" not in shown
    assert shown.startswith("Before")
    assert shown.endswith("After")


@pytest.mark.parametrize("opening", ["<!-- a", "<div>\n<!-- a", '<div title="a'])
def test_markup_left_open_in_html_hides_all_that_follows(opening):
    assert "HIDDEN" not in visible_text(f"{opening}\n\nHIDDEN")


@pytest.mark.parametrize(
    "text",
    [
        "```html\n<!-- shown -->\n<a title='x'>\n```",
        "    <!-- indented code -->",
        "- item\n  ~~~\n  <!-- shown -->\n  ~~~",
        "Use `<!-- x -->` or ``a ` <!-- y\n z --> b``.",
        "An unclosed <!-- is shown\n\nand so is this -->",
        "\\<!-- escaped --> a < b > c, x[0][1], List<String>, <https://e.test>, ![not an image]",
        '[docs](https://e.test/a_(b)) and <img src="x.png">',
        "<details>\n<summary>Log</summary>\n\ntext\n</details>",
        "| a | b |\n|---|---|\n| 1 | 2 |\n\n> quoted\n> - [ ] box",
    ],
)
def test_visible_text_and_code_stay_as_written(text):
    assert visible_text(text) == visible_text(text.replace("\n", "\r\n")) == text


@pytest.mark.parametrize("tangle", [">" * 60, "- " * 30, "> # a\nb\n" * 300 + "> a"], ids=["quotes", "lists", "lazy"])
def test_text_too_tangled_to_parse_is_left_out_and_says_so(tangle):
    shown = visible_text(f"Before\n\n{tangle} <!-- HIDDEN\nHIDDEN -->")
    assert "HIDDEN" not in shown
    assert shown.startswith("Before")
    assert shown.endswith(TANGLED)


def test_a_reference_link_keeps_its_address():
    assert (
        visible_text("- See [the log][1] and [1].\n\n[1]: http://e.test") == "- See [the log](http://e.test) and [1]."
    )


def test_invisible_characters_go_and_a_joiner_that_is_spelling_stays():
    assert visible_characters("\ufeffa\u200c\u202e\U000e0049\ufe0f\u3164\0b\r\n") == "ab\n"
    assert visible_characters("\u06cc\u200c\u062e") == "\u06cc\u200c\u062e"


class Reader(HTMLParser):
    seen = ""

    def handle_data(self, data):
        self.seen += data


WRAPPERS = [
    "{}", "`{}`", "<!-- {} -->", "<b title='{}'>", "![{}](u)", "[a](u '{}')", "[{}](u)", "\n```\n{}\n```\n",
    "\n\n<div>\n{}\n</div>\n\n", "\n\n> {}\n\n", "\n\n- {}\n\n", "` {}", "{} \\` ", "\n\n    {}\n\n", "{}\n\n",
]  # fmt: skip


@given(st.lists(st.lists(st.sampled_from(WRAPPERS), min_size=1, max_size=2), max_size=4))
def test_a_word_is_kept_exactly_when_the_rendered_page_shows_it(nestings):
    words = [f"word{number}" for number in range(len(nestings))]
    source = " ".join(nest[0].format(nest[-1].format(word)) for nest, word in zip(nestings, words, strict=True))
    reader = Reader()
    reader.feed(MarkdownIt("commonmark").render(source))
    assert [word for word in words if word in visible_text(source)] == [word for word in words if word in reader.seen]


def test_only_unticked_boxes_outside_code_comments_and_quotations_are_criteria():
    source = (
        "- [ ] one\r\n  wrapped\r\n- [x] done\r\n  * [ ]\tnested\r\n\r\n1. [ ] numbered\r\n\r\n> - [ ] quoted\r\n\r\n"
        "```\r\n- [ ] code\r\n```\r\n<!--\r\n- [ ] hidden\r\n-->\r\n[ ] no list"
    )
    assert open_checkboxes(source) == ["one wrapped", "nested", "numbered"]
