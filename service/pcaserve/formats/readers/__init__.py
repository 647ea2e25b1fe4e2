"""Each format has a function `read`, from an `Upload` to a `Source`.

CSV and xlsx share `header`, `axis` and `footer`; CSV and NDJSON share `lines`.
"""
