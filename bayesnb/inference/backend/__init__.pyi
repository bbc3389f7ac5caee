from .compiling import draw_prior as draw_prior
from .declaring import Declarer as Declarer
from .declaring import WorkingDeclarer as WorkingDeclarer
from .density import Density as Density
from .marginals import log_marginal as log_marginal
from .nuts import sample as sample
from .optimising import maximise as maximise
from .tracing import Traced as Traced
