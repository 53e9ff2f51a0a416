from tests.interop.calls_page import PAGE, page


def test_the_page_of_supported_calls_is_what_the_code_says():
    assert PAGE.read_text(encoding="utf-8") == page(), "run: python -m tests.interop.calls_page"
