from hypothesis import strategies as st

from tests.helpers.articles import SENSATIONAL_ARTICLE, format_article

JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters())
    | st.just(format_article(SENSATIONAL_ARTICLE)),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["title", "text", "x"]), inner),
    max_leaves=6,
)
