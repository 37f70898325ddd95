"""The report: one HTML file, with no script and nothing to fetch."""

from swiftcluster.explain.report.page import report_page as report_page
from swiftcluster.explain.report.page import write_report as write_report
