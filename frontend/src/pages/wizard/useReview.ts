import { useDebouncedValue } from "@mantine/hooks";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { useNavigate } from "react-router";
import { ApiError, api, named, ok, unchanged } from "../../api/client";
import { JOB, onRequest } from "../../api/queries";
import { announce } from "../../components/Dialog";
import { nameError } from "../../forms/names";
import { streamAddress } from "../../lib/addresses";
import { type Making, nameOf, streamOf } from "./draft";

const TYPING_MS = 500;

/** The last step's validation and saving, which its panels and the wizard's buttons share. */
export function useReview({ draft, change, source, destination, stored }: Making, isOpen: boolean, forget: () => void) {
  const navigate = useNavigate();
  const body = isOpen && source && destination ? streamOf(draft, source, destination) : undefined;
  const name = nameOf(draft);
  const [settledName] = useDebouncedValue(name, TYPING_MS);

  const namesakes = useQuery({
    queryKey: [JOB, "namesakes", name],
    queryFn: () => ok(api.GET("/api/v1/streams", { params: { query: { q: name } } })),
    enabled: isOpen && !stored && !nameError(name, false),
    gcTime: 0,
  });
  const badName = stored
    ? undefined
    : nameError(name, Boolean(namesakes.data?.items.some((each) => each.name === name)));
  // A second stream between the same connections gets a number.
  useEffect(() => {
    const taken = namesakes.data?.items.map((each) => each.name) ?? [];
    if (draft.name !== null || !taken.includes(name)) return;
    change({ name: taken.map((_, index) => `${name}-${index + 2}`).find((each) => !taken.includes(each)) });
  });
  // Under a name that is taken, the server would validate an edit of that stream.
  const canValidate = Boolean(body) && name === settledName && !badName && (Boolean(stored) || namesakes.isFetched);
  const validation = useQuery({
    queryKey: [JOB, "validate", body],
    queryFn: ({ signal }) => body && ok(api.POST("/api/v1/drafts/validate-stream", { body, signal })),
    enabled: canValidate,
    structuralSharing: false,
    gcTime: 0,
    ...onRequest,
  });

  const save = useMutation({
    async mutationFn(starts: boolean) {
      if (!body) return;
      if (stored) await ok(api.PUT("/api/v1/streams/{name}", { ...unchanged(name, draft.etag), body }));
      else await ok(api.POST("/api/v1/streams", { body }));
      forget();
      // The stream exists by now, so its own page takes a refused start from here.
      return starts ? ok(api.POST("/api/v1/streams/{name}/start", named(name))).catch((error) => error) : undefined;
    },
    onSuccess(outcome, starts) {
      const hasStarted = starts && !(outcome instanceof ApiError);
      const unstarted = outcome instanceof ApiError ? ` It has not started: ${outcome.message}` : "";
      announce(`${stored ? "Saved" : hasStarted ? "Started" : "Created"} stream ${name}.${unstarted}`);
      void navigate(streamAddress(name) + (hasStarted ? "/objects" : ""));
    },
  });
  return { body, badName, validation, save };
}

export type Review = ReturnType<typeof useReview>;
