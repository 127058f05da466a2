"""Google's Datastream v1 REST API, as a translation onto the services."""
