import assert from "node:assert/strict";
import { test } from "node:test";
import { SpanStatusCode } from "@opentelemetry/api";
import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { Bridge } from "../src/adapters/bridge.js";
import { instrument } from "../src/otel.js";
import { CHAT, chat, open } from "./support.js";

class Reader extends MetricReader {
  override async onForceFlush() {}
  override async onShutdown() {}
}

test("calls, savings, failures and unpruned requests are reported, with no text of a message", async (t) => {
  const [exporter, reader] = [new InMemorySpanExporter(), new Reader()];
  const tracerProvider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  t.after(instrument({ tracerProvider, meterProvider: new MeterProvider({ readers: [reader] }) }));
  const { turnfold, crash } = open(t, { maxRestarts: 0 });
  const bridge = new Bridge(CHAT.format, { client: turnfold }, () => undefined);
  const view = await bridge.view({ ...CHAT, messages: chat(30) });
  crash();
  await bridge.view({ ...CHAT, messages: chat(31) });

  const [served, failed] = exporter.getFinishedSpans();
  assert.ok(view && served && failed);
  assert.equal(served.name, "turnfold compact/process");
  assert.deepEqual(served.attributes, {
    "rpc.method": "compact/process",
    "gen_ai.conversation.id": "chat",
    "turnfold.outcome": "planned",
    "turnfold.plan.reason": "trigger",
    "turnfold.fits": true,
    "turnfold.tokens.before": view.tokens.before,
    "turnfold.tokens.after": view.tokens.after,
  });
  assert.deepEqual([failed.status, failed.attributes["error.type"]], [{ code: SpanStatusCode.ERROR }, "unavailable"]);

  const metrics = (await reader.collect()).resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics);
  const values = metrics.map(({ descriptor, dataPoints }) => [
    descriptor.name,
    dataPoints.map(({ value }) => (typeof value === "number" ? value : value.count)),
  ]);
  assert.deepEqual(Object.fromEntries(values), {
    "turnfold.call.duration": [1, 1],
    "turnfold.tokens.pruned": [view.tokens.before - view.tokens.after],
    "turnfold.requests.unpruned": [1],
    "turnfold.server.failures": [1],
  });
});
