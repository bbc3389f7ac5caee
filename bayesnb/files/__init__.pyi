from .options import Options as Options
from .reader import read_frame as read_frame
