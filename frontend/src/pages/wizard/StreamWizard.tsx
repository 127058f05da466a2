import { useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { useNavigate, useParams, useSearchParams } from "react-router";
import { JOB, queryClient, streamQuery } from "../../api/queries";
import type { Problem, Stream } from "../../api/types";
import { Page } from "../../components/layout";
import { reachable, Wizard } from "../../components/Wizard";
import { gapsIn } from "../../forms/answers";
import { streamAddress } from "../../lib/addresses";
import { useDraft } from "../../lib/useDraft";
import { Found } from "../../shell/Fallback";
import { Catalogue, type Known } from "../connections/Catalogue";
import { BackfillStep } from "./BackfillStep";
import { DestinationStep } from "./DestinationStep";
import { draftOf, emptyDraft, endNamed, type Making, STEPS, type Step, targetFormOf } from "./draft";
import { withEnd } from "./EndPicker";
import { HealingSettings } from "./HealingSettings";
import type { Place } from "./mending";
import { ReviewButtons, ReviewStep } from "./ReviewStep";
import { SourceStep } from "./SourceStep";
import { isPattern } from "./selection";
import { AskedTableSheet } from "./TableSheet";
import { TablesStep } from "./TablesStep";
import { useReview } from "./useReview";

export function NewStreamPage() {
  return (
    <Page title="New stream" crumbs={[["Streams", "/streams"]]}>
      <Catalogue>{(known) => <StreamWizard known={known} address="/new/stream" />}</Catalogue>
    </Page>
  );
}

export function EditStreamPage() {
  const { name = "" } = useParams();
  const stream = useQuery(streamQuery(name));
  const address = streamAddress(name);
  return (
    <Found query={stream} back={["Streams", "/streams"]}>
      {(stored) => (
        <Page
          title={`Edit ${name}`}
          crumbs={[
            ["Streams", "/streams"],
            [name, address],
          ]}
        >
          <Catalogue>
            {(known) => <StreamWizard key={name} known={known} stored={stored} address={`${address}/edit`} />}
          </Catalogue>
        </Page>
      )}
    </Found>
  );
}

function firstLacking({ draft, source, destination }: Omit<Making, "isChecked">): Step {
  const hasGaps = (gaps: object) => Object.keys(gaps).length > 0;
  if (!source || hasGaps(gapsIn(source.type.stream_form, draft.sourceOptions))) return "source";
  if (!draft.include.length || ![...draft.include, ...draft.exclude].every(isPattern)) return "tables";
  return !destination || hasGaps(gapsIn(targetFormOf(destination), draft.target)) ? "destination" : "review";
}

function StreamWizard({ known, stored, address }: { known: Known; stored?: Stream; address: string }) {
  const navigate = useNavigate();
  const [search, setSearch] = useSearchParams();
  const { draft, change, life } = useDraft(
    stored ? `stream:${stored.name}` : "new-stream",
    () => (stored ? draftOf(stored, known) : emptyDraft()),
    stored?.etag,
  );
  const [checked, setChecked] = useState<Step>();
  const [refused, setRefused] = useState<Making["refused"]>();
  const source = endNamed(draft.source, "source", known);
  const destination = endNamed(draft.destination, "destination", known);
  const state = {
    draft,
    change,
    known,
    stored,
    source,
    destination,
    hasStarted: Boolean(stored && stored.state !== "not_started"),
  };
  const furthest = firstLacking(state);
  const asked = useParams().step;
  const step = reachable(STEPS, asked, furthest);
  const making: Making = { ...state, isChecked: checked === step, refused };
  const review = useReview(making, step === "review", life.forget);
  // Next time, the tables must be those of that moment: one that is missing from the tree could be dropped unseen.
  useEffect(() => () => void queryClient.invalidateQueries({ queryKey: [JOB], refetchType: "none" }), []);

  // A connection's page links here with ?source= or ?destination=.
  useEffect(() => {
    const roles = (["source", "destination"] as const).filter((role) => search.has(role));
    if (!roles.length || stored) return;
    for (const role of roles) change(withEnd(making, role, search.get(role) ?? ""));
    setSearch({}, { replace: true });
  });

  const onStep = (next: Step, replace?: boolean) => navigate(`${address}/${next}`, { replace });
  function onMend({ step, table }: Place, problems: Problem[]) {
    setRefused({ problems, of: draft });
    void navigate({ pathname: `${address}/${step}`, search: String(new URLSearchParams(table ? { table } : {})) });
  }
  return (
    <Wizard
      steps={STEPS}
      step={step}
      asked={asked}
      furthest={furthest}
      onStep={onStep}
      onIncomplete={() => setChecked(step)}
      onCancel={() => navigate(stored ? streamAddress(stored.name) : "/streams")}
      life={life}
      isStale={Boolean(stored) && stored?.etag !== draft.etag && !review.save.isPending}
      finish={<ReviewButtons making={making} review={review} />}
    >
      {step === "source" && <SourceStep making={making} />}
      {step === "tables" && <TablesStep making={making} />}
      {step === "destination" && <DestinationStep making={making} />}
      {step === "backfill" && <BackfillStep making={making} />}
      {step === "backfill" && <HealingSettings making={making} />}
      {step === "review" && <ReviewStep making={making} review={review} onMend={onMend} />}
      {step !== "review" && <AskedTableSheet making={making} />}
    </Wizard>
  );
}
