"""An evaluation as a web page."""

from agriweed.report._page import report_fragment, report_html

__all__ = ["report_fragment", "report_html"]
