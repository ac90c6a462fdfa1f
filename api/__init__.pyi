from .corpus.notices import OpinionlabWarning as OpinionlabWarning
from .corpus.reading import read_reviews as read_reviews
from .estimators.derived.derivation import derive as derive
from .estimators.maps.model import TLCM as TLCM
from .estimators.saving.models import load as load
from .estimators.topics.kinds import JST as JST
from .estimators.topics.kinds import LJST as LJST
from .estimators.topics.kinds import TSM as TSM
from .estimators.topics.kinds import BiLJST as BiLJST
from .estimators.topics.kinds import ReverseJST as ReverseJST
from .examples import example_reviews as example_reviews

__version__: str
