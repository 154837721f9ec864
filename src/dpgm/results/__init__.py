"""The folder that a fit leaves: the model, its data, the tables, the findings, the record and the report."""

from dpgm.results.families import CORPUS_FOLDER, DATA_FILE, contents_of
from dpgm.results.findings import stored_findings
from dpgm.results.layout import REPORT_FILE, check_folder, require_room, takes_parquet
from dpgm.results.record import RECORD_FILE, Record, Step
from dpgm.results.staging import check_file, check_suffix, held, recover, scratch
from dpgm.results.tables import TABLE_SUFFIXES, as_csv, document_table, document_tables, latent_table, write_table
from dpgm.results.writing import count_records, record_of, rewrite, write_page, write_results

__all__ = [
    "CORPUS_FOLDER",
    "DATA_FILE",
    "RECORD_FILE",
    "REPORT_FILE",
    "TABLE_SUFFIXES",
    "Record",
    "Step",
    "as_csv",
    "check_file",
    "check_folder",
    "check_suffix",
    "contents_of",
    "count_records",
    "document_table",
    "document_tables",
    "held",
    "latent_table",
    "record_of",
    "recover",
    "require_room",
    "rewrite",
    "scratch",
    "stored_findings",
    "takes_parquet",
    "write_page",
    "write_results",
    "write_table",
]
