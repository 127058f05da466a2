import re
from collections.abc import Collection

from tailrace.api.datastream.translation.kinds import DestinationKind, Scene
from tailrace.api.datastream.translation.messages import EMPTY, Message, one_of, present, refused
from tailrace.api.datastream.translation.scalars import duration, duration_of, seconds_of, text
from tailrace.core.schema import Json

_SINGLE, _HIERARCHY = "singleTargetDataset", "sourceHierarchyDatasets"
_SCHEMA = "{schema}"
_DATASET_ID = re.compile(r"(?:projects/([^/]+)/datasets/|(.+)[:.])?([A-Za-z0-9_]+)")
_DEFAULT_FRESHNESS_SECONDS = 900
_TEMPLATE = Message(location=text, datasetIdPrefix=text, kmsKeyName=text)


class BigQuery(DestinationKind):
    type = prefix = "bigquery"
    profile = EMPTY
    profile_names = {}
    config = Message(
        **one_of(
            "datasets",
            {_SINGLE: Message(datasetId=text), _HIERARCHY: Message(datasetTemplate=_TEMPLATE, projectId=text)},
        ),
        **one_of("mode", {"merge": EMPTY, "appendOnly": EMPTY}),
        dataFreshness=duration,
        blmtConfig=refused("Tailrace does not write BigLake Iceberg tables.", "Leave it out, for plain tables."),
    )
    config_names = {
        "target.dataset": f"{_SINGLE} or {_HIERARCHY}",
        "target.project_id": f"{_SINGLE} or {_HIERARCHY}",
        "target.location": f"{_HIERARCHY}.datasetTemplate.location",
        "target.kms_key": f"{_HIERARCHY}.datasetTemplate.kmsKeyName",
        "target.write_mode": "merge or appendOnly",
        "target.max_staleness_seconds": "dataFreshness",
    }
    takes_rules = True

    def connection(self, profile: Json, scene: Scene) -> Json:
        emulator = dict(zip(("rest", "grpc"), scene.bigquery_emulator, strict=False))
        return {"project_id": scene.name.project, "emulator": emulator or None}

    def profile_of(self, config: Json, secrets: Collection[str]) -> Json:
        return {}

    def target(self, config: Json, connection: Json, scene: Scene) -> Json:
        placed = self._datasets(config, scene)
        if placed.get("project_id") == connection["project_id"]:
            placed["project_id"] = None
        # An appended row can be queried at once, which is within any freshness.
        appends, freshness = "appendOnly" in config, config.get("dataFreshness")
        return placed | {
            "dialect": "datastream",
            "existing_rows": "take_over",
            "write_mode": "append" if appends else "merge",
            "max_staleness_seconds": int(seconds_of(freshness)) if freshness and not appends else None,
        }

    def with_defaults(self, target: Json) -> Json:
        is_merged = (target.get("dialect"), target.get("write_mode")) == ("datastream", "merge")
        is_unset = target.get("max_staleness_seconds") is None
        return target | ({"max_staleness_seconds": _DEFAULT_FRESHNESS_SECONDS} if is_merged and is_unset else {})

    def config_of(self, target: Json, connection: Json) -> Json:
        project, dataset = target["project_id"] or connection["project_id"], target["dataset"]
        found: Json = {"appendOnly" if target["write_mode"] == "append" else "merge": {}}
        if (seconds := target["max_staleness_seconds"]) is not None:
            found["dataFreshness"] = duration_of(seconds)
        if _SCHEMA not in dataset:
            return found | {_SINGLE: {"datasetId": f"{project}:{dataset}"}}
        prefix = re.fullmatch(r"(\w+)_\{schema\}", dataset)
        template = {"location": target["location"], "datasetIdPrefix": prefix and prefix[1]}
        template = present(template | {"kmsKeyName": target["kms_key"]})
        return found | {_HIERARCHY: {"datasetTemplate": template, "projectId": project}}

    def shadow_of(self, target: Json) -> Json:
        return target | {"dataset": f"{target['dataset']}_shadow", "existing_rows": None}

    def _datasets(self, config: Json, scene: Scene) -> Json:
        path = f"destinationConfig.{self.config_field}"
        if _HIERARCHY in config:
            template = config[_HIERARCHY].get("datasetTemplate", {})
            if not re.fullmatch(r"[A-Za-z0-9_]*", prefix := template.get("datasetIdPrefix", "")):
                field = f"{path}.{_HIERARCHY}.datasetTemplate.datasetIdPrefix"
                scene.objections.invalid(field, "may have only letters, digits and _.")
            return {
                "project_id": config[_HIERARCHY].get("projectId") or scene.name.project,
                "dataset": f"{prefix}_{_SCHEMA}" if prefix else _SCHEMA,
                "table": "{table}",
                "location": template.get("location") or None,
                "kms_key": template.get("kmsKeyName") or None,
            }
        if _SINGLE not in config:
            scene.objections.invalid(path, "names no dataset.", f"Give {_SINGLE} or {_HIERARCHY}.")
        elif found := _DATASET_ID.fullmatch(config[_SINGLE].get("datasetId", "")):
            project = found[1] or found[2] or scene.name.project
            return {"project_id": project, "dataset": found[3], "table": "{schema}_{table}"}
        else:
            scene.objections.invalid(f"{path}.{_SINGLE}.datasetId", "must be of the form PROJECT:DATASET.")
        return {}
