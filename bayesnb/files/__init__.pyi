from .frames import read_frame as read_frame
from .options import Options as Options
