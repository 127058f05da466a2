"""Datastream's resources as a manifest, with a note on whatever does not carry over as it is."""

from dataclasses import dataclass

from tailrace import registry
from tailrace.api.datastream.translation import profiles, streams
from tailrace.api.datastream.translation.connectors import DESTINATIONS, SOURCES
from tailrace.api.datastream.translation.kinds import Scene, SourceKind
from tailrace.api.datastream.translation.names import ResourceName, id_in
from tailrace.api.datastream.translation.objections import INVALID
from tailrace.api.datastream.translation.wording import in_googles_words
from tailrace.cli.importing.printouts import Printouts
from tailrace.cli.remote.errors import local_error
from tailrace.cli.remote.manifest_file import variable_for
from tailrace.core.refusals import InvalidError
from tailrace.core.schema import Json
from tailrace.services.documents import merge_patch, parse
from tailrace.services.settings import Settings
from tailrace.services.stream_settings import NewStream

_SHADOW = "-shadow"
_LONGEST_NAME = 63
_HISTORY = (
    "Its backfill adds every row again to the history that is there, which will lack the changes since the pause. "
    "To lose none, start it from Datastream's slot or position, with no backfill."
)
_IN_EXCLUDE = "That table is in `exclude`, so that no column is copied unasked. Name its columns in `tables`."


@dataclass(frozen=True)
class Choices:
    settings: Settings
    cut_over: bool
    location: str | None


class Import:
    def __init__(self, printouts: Printouts, choices: Choices) -> None:
        self._choices = choices
        self._given_profiles = {name.id: (name, given) for name, given in printouts.profiles.items()}
        self._connections: dict[str, Json | None] = {}
        self._variables: dict[str, str] = {}
        self.notes: list[str] = []
        flows = [each for name, given in printouts.streams.items() if (each := self._stream(name, given))]
        for profile, (name, _) in self._given_profiles.items():
            # gcloud lists all of a location's profiles, and each would want its password.
            if not printouts.streams:
                self._imported(profile)
            elif profile not in self._connections:
                self._note(name, "It is left out, since none of these streams uses it.")
        connections = list(filter(None, self._connections.values()))
        if not (flows if printouts.streams else connections):
            raise local_error("nothing_imported", "\n".join([*self.notes, "Nothing can be imported."]), "")
        if self._variables:
            self.notes.append(f"Set these variables before `tailrace apply`: {', '.join(self._variables)}.")
        self.document: Json = {"connections": connections, "streams": flows}

    def _imported(self, profile: str) -> Json:
        """Empty if it cannot be."""
        if profile not in self._connections:
            self._connections[profile] = self._connection(*self._given_profiles[profile])
        return self._connections[profile] or {}

    def _connection(self, name: ResourceName, given: Json) -> Json | None:
        scene = self._scene(name)
        profile = profiles.PROFILE.read(given, scene.objections)
        self._note_objections(scene)
        if (kind := profiles.kind_of(profile)) is None:
            self._note(name, "It is left out, since it is of no kind that Tailrace has.")
            return None
        # Even if the file has them, so that the output can go into git.
        shown = profiles.PROFILE.without("input", profile)
        connection: Json = {"name": name.id, "type": kind.type} | profiles.connection_of(shown, scene)
        self._note_objections(scene)
        unprinted = kind.unprinted(profile[kind.profile_field]) if isinstance(kind, SourceKind) else []
        connection |= {field: self._variable(name, field) for field in unprinted}
        if connection.get("tunnel"):
            sign_in = "password" if profile[profiles.TUNNEL].get("password") else "private_key"
            connection["tunnel"] |= {field: self._variable(name, f"tunnel.{field}") for field in ("host_key", sign_in)}
            self._note(name, "Tailrace needs the bastion's public key. If that takes a password, use tunnel.password.")
        if pool := connection["worker_pool"]:
            self._note(name, f"Its private connection is a worker pool: run `tailrace worker --pool {pool}` there.")
        elif isinstance(kind, SourceKind):
            self._note(name, "Allow your workers' addresses, in place of Datastream's.")
        for note in kind.import_notes(shown[kind.profile_field], None) if isinstance(kind, SourceKind) else ():
            self._note(name, note)
        names_secret = any(value for field, value in connection.items() if field.endswith("_from"))
        if names_secret or not (isinstance(kind, SourceKind) or connection.get("emulator")):
            self._note(name, "It uses the workers' own Google identity, so an admin must apply it.")
        self._note_labels(name, profile)
        return dict(merge_patch({}, connection))

    def _stream(self, name: ResourceName, given: Json) -> Json | None:
        scene = self._scene(name)
        stream = streams.STREAM.read(given, scene.objections)
        self._note_objections(scene)
        if (ends := self._ends(name, stream)) is None:
            return None
        settings = streams.with_defaults(streams.settings_of(stream, ends, scene), ends)
        self._note_objections(scene)
        self._give_own_log(name, settings, source := SOURCES[ends.source_type])
        for note in source.import_notes(None, stream["sourceConfig"].get(source.config_field, {})):
            self._note(name, note)
        self._note_labels(name, stream)
        document = merge_patch({"name": name.id}, self._placed(name, settings, ends))
        document = {field: value for field, value in document.items() if value not in ([], {})}
        try:
            with in_googles_words(streams.field_names(ends)):
                _check(document, ends)
        except InvalidError as error:
            self._note(name, f"It is left out. {error.problem.message}")
            return None
        return document

    def _ends(self, name: ResourceName, stream: Json) -> streams.Ends | None:
        """gcloud names a stream's profiles by the project's number, and the profiles themselves by its ID."""
        found = []
        for (end, field), kinds in zip(streams.ENDS.items(), (set(SOURCES), set(DESTINATIONS)), strict=True):
            if not (reference := streams.profile_named(stream, end)):
                raise local_error("invalid_file", f"Stream {name.id} has no {end}.{field}.", "Give all of its output.")
            if (profile := id_in(reference)) not in self._given_profiles:
                fix = f"Add the output of `gcloud datastream connection-profiles describe {reference}`."
                raise local_error("profile_missing", f"Stream {name.id} uses the profile {profile}.", fix)
            if self._imported(profile).get("type") not in kinds:
                self._note(name, f"It is left out, since {profile} cannot be its {end.removesuffix('Config')}.")
                return None
            found.append(self._imported(profile))
        return streams.Ends(found[0]["type"], found[1]["type"], found[1])

    def _give_own_log(self, name: ResourceName, settings: Json, source: SourceKind) -> None:
        options = settings["source_options"]
        if shared := [f"{field} {was}" for own, field in source.exclusive_options.items() if (was := options.pop(own))]:
            self._note(
                name,
                f"Tailrace makes its own in place of {' and '.join(shared)}, which stay Datastream's. "
                "It copies every table that `include` selects, also those that this publication leaves out.",
            )

    def _placed(self, name: ResourceName, settings: Json, ends: streams.Ends) -> Json:
        target, choices = settings["target"], self._choices
        if "dataset" in target and not target.get("location"):
            target["location"] = choices.location
            if not (choices.location or choices.cut_over):
                self._note(name, "Its shadow dataset is made in US. If the real one is elsewhere, give --location.")
        if not settings["backfill"]["auto"]:
            self._note(name, "It has backfillNone, so it lacks whatever is committed before its first start.")
        elif left_out := settings["backfill"]["exclude"]:
            self._note(name, f"With no backfill, {', '.join(left_out)} will lack what is committed before it starts.")
        if not choices.cut_over:
            if "path" in target and not (target["path"] or "").strip("/"):
                self._note(
                    name, "Its shadow files lie inside the folder that Datastream writes to. Mind its consumers."
                )
            shadow = name.id[: _LONGEST_NAME - len(_SHADOW)] + _SHADOW
            return settings | {"name": shadow, "target": DESTINATIONS[ends.destination_type].shadow_of(target)}
        self._note(name, "It writes where Datastream does. Pause that stream, and let it drain, before starting this.")
        if settings["backfill"]["auto"] and target.get("write_mode") != "merge":
            self._note(name, _HISTORY)
        return settings

    def _scene(self, name: ResourceName) -> Scene:
        return Scene(name, self._choices.settings.bigquery_emulator, self._choices.settings.storage_emulator)

    def _variable(self, name: ResourceName, field: str) -> str:
        """Ids that differ only in case or punctuation must not share a password."""
        stem = name.id
        while self._variables.setdefault((variable := variable_for(stem, field))[2:-1], name.id) != name.id:
            stem += "_"
        return variable

    def _note_objections(self, scene: Scene) -> None:
        """What Google could not have printed ends the import."""
        problems, scene.objections.problems = scene.objections.problems, []
        for problem in problems:
            if problem.code == INVALID:
                raise local_error("invalid_file", f"{scene.name}: {problem.message}", problem.fix)
            outcome = f" {_IN_EXCLUDE}" if problem.object else ""
            self._note(scene.name, f"Not carried over: {problem.message}{outcome}")

    def _note_labels(self, name: ResourceName, resource: Json) -> None:
        lost = ["labels"] * bool(resource.get("labels"))
        if lost := lost + ["displayName"] * (resource.get("displayName", name.id) != name.id):
            self._note(name, f"Not carried over: {' and '.join(lost)}.")

    def _note(self, name: ResourceName, text: str) -> None:
        # It becomes a comment, which a line break in a table's name would end.
        plain = "".join(character if character.isprintable() else "?" for character in text)
        self.notes.append(f"{name.collection}/{name.id}: {plain}")


def _check(document: Json, ends: streams.Ends) -> None:
    """As `apply` will."""
    stream, destination = parse(NewStream, document), registry.DESTINATIONS[ends.destination_type]
    parse(registry.SOURCES[ends.source_type].stream_settings, stream.source_options, "source_options")
    parse(destination.stream_settings, stream.target, "target")
    for table, options in stream.tables.items():
        parse(destination.table_settings, options.target, "tables", table, "target")
