"""Prints the OpenAPI document, from which the console's client is generated."""

import json

from tailrace.api.app import routed_app

if __name__ == "__main__":
    print(json.dumps(routed_app().openapi()))
