from .diagnosis import diagnose as diagnose
from .export import to_arviz as to_arviz
from .findings import Diagnosis as Diagnosis
from .generative import to_pymc as to_pymc
from .remedies import Adviser as Adviser
from .simulation import simulate as simulate
from .summaries import summary as summary
