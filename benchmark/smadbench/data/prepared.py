"""A view of a few images, outside any run."""

from collections.abc import Sequence

import pandas as pd

from smadbench.api import AnyView, Pairs, Recogniser, View
from smadbench.data.embeddings import EmbeddingView
from smadbench.data.pair_view import PairView
from smadbench.data.probes import probes_of
from smadbench.data.views import AlignedView, ImageView, PhotographView
from smadbench.protocol import Align


def prepared_view(asked: AnyView, align: Align, tables: Sequence[pd.DataFrame]) -> ImageView:
    if isinstance(asked, Pairs):
        return PairView(prepared_view(asked.of, align, [*tables, *map(probes_of, tables)]))
    own = asked._asdict() if isinstance(asked, View) else {}
    aligned = AlignedView(align.model_copy(update=own | {"max_failures": 1})).prepare(tables)
    if isinstance(asked, Recogniser):
        return EmbeddingView(aligned, asked).prepare(tables)
    return aligned if own else PhotographView(aligned)
