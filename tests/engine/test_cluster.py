import io
import pickle

from smadbench.data.splits import TestSet
from smadbench.engine.cluster import _Packer


def test_a_test_set_is_packed_while_another_thread_caches_its_fingerprint():
    class Images:
        def __reduce__(self):
            vars(test)["fingerprint"] = "cached meanwhile"
            return list, ()

    test = TestSet("beta", Images(), ("jpeg_15kb",))
    _Packer(stream := io.BytesIO()).dump(test)
    assert pickle.loads(stream.getvalue()).conditions == ("jpeg_15kb",)
