from .description import Description as Description
from .explanation import Explanation as Explanation
from .relevance import feature_relevance as feature_relevance
from .stacked import StackDescription as StackDescription
from .stacked import StackedExplanation as StackedExplanation
from .tables import fitted_tables as fitted_tables
from .tables import parameter_table as parameter_table
