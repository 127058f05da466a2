"""Google's API as a script would call it, and resources to send."""

from google.cloud.datastream_v1 import DatastreamClient
from google.oauth2.credentials import Credentials

from tests.support.rig import PROJECT
from tests.support.waiting import eventually

PARENT = f"projects/{PROJECT}/locations/us-central1"
OUTPUTS = ("name", "createTime", "updateTime", "state", "@type")


def official_client(server, token=None):
    credentials = Credentials(token or server.token)
    return DatastreamClient(transport="rest", credentials=credentials, client_options={"api_endpoint": server.url})


class Rest:
    """A path that does not begin with `projects` is under the parent."""

    def __init__(self, server, token=None, parent=PARENT):
        self.server, self.parent = server, parent
        self._headers = {"Authorization": f"Bearer {token or server.token}"}

    def request(self, method, path, body=None, headers=None, content=None, **params):
        address = f"/v1/{path if path.startswith('projects') else f'{self.parent}/{path}'}"
        headers = self._headers | (headers or {})
        return self.server.http.request(method, address, json=body, content=content, params=params, headers=headers)

    def call(self, method, path, body=None, **params):
        response = self.request(method, path, body, **params)
        assert response.is_success, response.text
        return response.json()

    def refusal(self, method, path, body=None, **params):
        response = self.request(method, path, body, **params)
        assert response.is_client_error, response.text
        assert response.json()["error"]["code"] == response.status_code
        return response.json()["error"]

    def operate(self, method, path, body=None, **params):
        """Returns the operation, once it is done."""
        return self.finished(self.call(method, path, body, **params))

    def finished(self, operation):
        return eventually(lambda: self.call("GET", operation["name"]), lambda found: found["done"])

    def result(self, method, path, body=None, **params):
        operation = self.operate(method, path, body, **params)
        assert "error" not in operation, operation
        return operation["response"]

    def create(self, collection, resource_id, body, **params):
        """With no validation, unless it is asked for."""
        params = {"force": True, f"{collection[:-1]}Id": resource_id} | params
        return self.result("POST", collection, body, **params)["name"]

    def update(self, name, body, mask=None, **params):
        return self.result("PATCH", name, body, **{"force": True, "updateMask": mask} | params)

    def read(self, name):
        return settings_in(self.call("GET", name))


def settings_in(resource):
    return {field: value for field, value in resource.items() if field not in OUTPUTS}


def reason_of(error):
    return error["details"][0]["reason"]


def fields_of(error):
    return [each["field"] for detail in error["details"] for each in detail.get("fieldViolations", ())]


def profile_for(rig):
    server = {"hostname": "127.0.0.1", "port": rig.server.port, "username": rig.name, "password": rig.password}
    if rig.namespace == "public":
        return {"displayName": "Source", "postgresqlProfile": server | {"database": rig.name}}
    return {"displayName": "Source", "mysqlProfile": server}


def into_dataset(dataset, **more):
    single = {"singleTargetDataset": {"datasetId": f"{PROJECT}:{dataset}"}}
    return {"bigqueryDestinationConfig": single | {"dataFreshness": "0s"} | more}


def stream_between(source, destination, reading, writing, **more):
    return {
        "displayName": "A stream",
        "sourceConfig": {"sourceConnectionProfile": source, **reading},
        "destinationConfig": {"destinationConnectionProfile": destination, **writing},
        **({} if "backfillNone" in more else {"backfillAll": {}}),
        **more,
    }


def native_ends(rig):
    return [f"{PARENT}/connectionProfiles/{rig.name}-{end}" for end in ("source", "destination")]


def tables_of(schema, *tables):
    """Each table is a name, or a name with some columns."""
    listed = [
        {"table": each}
        if isinstance(each, str)
        else {"table": each[0], "postgresqlColumns": [{"column": column} for column in each[1:]]}
        for each in tables
    ]
    return {"postgresqlSchemas": [{"schema": schema, **({"postgresqlTables": listed} if listed else {})}]}


def rule_set(table, *rules):
    identifier = {"postgresqlIdentifier": {"schema": "public", "table": table}}
    return {"customizationRules": list(rules), "objectFilter": {"sourceObjectIdentifier": identifier}}


def assert_copied(rig, table, columns, dataset=None, named=None):
    """Waits for the stream, then compares a table with its copy, which has Datastream's name."""
    rig.wait()
    source = [tuple(row) for row in rig.sql(f"SELECT {columns} FROM {table} ORDER BY 1")]
    copy = f"{dataset or rig.name}.{named or f'{rig.namespace}_{table}'}"
    assert source
    assert rig.query(f"SELECT {columns} FROM {copy} ORDER BY 1") == source
