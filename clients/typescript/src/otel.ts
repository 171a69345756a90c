/** OpenTelemetry spans and metrics. They hold sizes, outcomes and the conversation's key, and never a message's text. */
import {
  type Attributes,
  type MeterProvider,
  metrics,
  SpanKind,
  SpanStatusCode,
  type TracerProvider,
  trace,
} from "@opentelemetry/api";
import { ServerUnavailableError, TurnfoldError } from "./errors.js";
import { ErrorCode, type ProcessResult } from "./protocol.js";
import { telemetry } from "./telemetry.js";

const SECONDS = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60];

export interface Providers {
  tracerProvider?: TracerProvider;
  meterProvider?: MeterProvider;
}

/** Covers every client and adapter in the process. Call it after you have set up your SDK. Gives the way to undo it. */
export function instrument(providers: Providers = {}): () => void {
  const tracer = (providers.tracerProvider ?? trace).getTracer("turnfold");
  const meter = (providers.meterProvider ?? metrics).getMeter("turnfold");
  const advice = { explicitBucketBoundaries: SECONDS };
  const duration = meter.createHistogram("turnfold.call.duration", { unit: "s", advice });
  const pruned = meter.createCounter("turnfold.tokens.pruned", { unit: "{token}" });
  const unpruned = meter.createCounter("turnfold.requests.unpruned", { unit: "{request}" });
  const failures = meter.createCounter("turnfold.server.failures", { unit: "{failure}" });

  telemetry.current = {
    call(method, sessionKey, send) {
      const labels: Attributes = { "rpc.method": method };
      const attributes = { "gen_ai.conversation.id": sessionKey as string | undefined };
      return tracer.startActiveSpan(`turnfold ${method}`, { kind: SpanKind.CLIENT, attributes }, async (span) => {
        const start = performance.now();
        try {
          const result = await send();
          const { revision, outcome, tokens, fits, plan } = result as Partial<ProcessResult>;
          if (revision && tokens) {
            labels["turnfold.outcome"] = outcome;
            span.setAttributes({
              "turnfold.tokens.before": tokens.before,
              "turnfold.tokens.after": tokens.after,
              "turnfold.fits": fits,
              "turnfold.plan.reason": plan?.reason,
            });
            pruned.add(Math.max(tokens.before - tokens.after, 0));
          }
          return result;
        } catch (error) {
          // The client answers this one itself, by sending the whole history.
          if (!(error instanceof TurnfoldError && error.code === ErrorCode.HISTORY_NOT_HELD)) {
            labels["error.type"] = errorType(error);
            span.setStatus({ code: SpanStatusCode.ERROR });
          }
          throw error;
        } finally {
          duration.record((performance.now() - start) / 1000, labels);
          span.setAttributes(labels).end();
        }
      });
    },
    unpruned({ sessionKey, reason, sent }) {
      const labels = { "turnfold.reason": reason, "turnfold.sent": sent };
      unpruned.add(1, labels);
      trace.getActiveSpan()?.addEvent("turnfold.unpruned", { ...labels, "gen_ai.conversation.id": sessionKey });
    },
    serverFailed: (reason) => failures.add(1, { "turnfold.reason": reason }),
  };
  return () => {
    telemetry.current = undefined;
  };
}

function errorType(error: unknown): string {
  if (error instanceof ServerUnavailableError) return "unavailable";
  return error instanceof TurnfoldError ? String(error.code) : String(Object(error).name);
}
