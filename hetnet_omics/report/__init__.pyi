from ._replication import write_replication as write_replication
from ._scan import check_scan_destination as check_scan_destination
from ._scan import write_scan as write_scan
from ._tables import sample_table as sample_table
from ._write import check_destination as check_destination
from ._write import write as write
from ._write import write_html as write_html
