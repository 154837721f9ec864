"""The report: one HTML page that opens offline."""

from dpgm.report.page import write_report

__all__ = ["write_report"]
