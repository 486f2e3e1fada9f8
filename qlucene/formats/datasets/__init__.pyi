from .loading import Dataset as Dataset
from .loading import dataset_from_description as dataset_from_description
from .loading import dataset_from_files as dataset_from_files
from .loading import load_dataset as load_dataset
