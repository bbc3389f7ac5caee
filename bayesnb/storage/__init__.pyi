from .archive import Saved as Saved
from .archive import read as read
from .archive import write as write
