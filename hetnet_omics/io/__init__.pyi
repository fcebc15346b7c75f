from ._model_file import read_model as read_model
from ._model_file import write_model as write_model
from ._mudata import from_mudata as from_mudata
from ._read_cbioportal import read_cbioportal as read_cbioportal
from ._read_clinical import read_clinical as read_clinical
from ._read_tables import read_tables as read_tables
from ._write import write as write
from ._write_networks import write_networks as write_networks
