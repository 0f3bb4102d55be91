import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import type { AddressInfo } from "node:net";
import { createAdaptorServer } from "@hono/node-server";
import { Hono, type HonoRequest } from "hono";
import { HTTPException } from "hono/http-exception";
import { InputError, messageOf } from "../model/errors.ts";
import { Catalogue } from "./catalogue.ts";
import pageStyle from "./page/page.css";
import { apiRoutes } from "./routes.ts";
import { documentOf } from "./shell.ts";

/** With any port, since the near end of a tunnel may have another. */
const LOOPBACK = /^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/;

const NO_TOKEN = documentOf(
  "<title>drover: no access</title>",
  `<main><section class="card"><h1>This address lacks the right token</h1><p>Open the whole address that <code>drover ui</code>
  printed, with its <code>?token=</code>. The token is a new one each time that the command starts.</p></section></main>`,
);

function digest(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}

/** The token is never a cookie: a browser would send that to every other user's port on the same host. */
function admit(request: HonoRequest, token: string): void {
  const [host = "", origin] = [request.header("Host"), request.header("Origin")];
  if (!LOOPBACK.test(host)) throw new HTTPException(403, { message: "the Host must be localhost or 127.0.0.1" });
  if (origin !== undefined && origin !== `http://${host}`)
    throw new HTTPException(403, { message: "requests from another origin are refused" });
  const given =
    request.path === "/" ? request.query("token") : request.header("Authorization")?.replace(/^Bearer /i, "");
  if (!timingSafeEqual(digest(given ?? ""), digest(token)))
    throw new HTTPException(401, { message: "the token is missing or wrong; use the one that `drover ui` printed" });
}

function appOf(catalogue: Catalogue, token: string, script: string): Hono {
  const page = documentOf(
    "<title>drover</title>",
    `<style>${pageStyle}</style><script type="module">${script}</script>`,
  );
  const sources = `script-src 'sha256-${digest(script).toString("base64")}'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'`;
  return new Hono()
    .use((context, next) => {
      context.header(
        "Content-Security-Policy",
        `default-src 'none'; ${sources}; frame-ancestors 'none'; base-uri 'none'`,
      );
      context.header("X-Content-Type-Options", "nosniff");
      context.header("Referrer-Policy", "same-origin");
      context.header("Cache-Control", "no-store");
      admit(context.req, token);
      return next();
    })
    .get("/", (context) => context.html(page))
    .route("/api", apiRoutes(catalogue))
    .notFound((context) => context.json({ error: "there is no such path; /api/openapi.json lists them" }, 404))
    .onError((error, context) => {
      const status = error instanceof HTTPException ? error.status : error instanceof InputError ? 400 : 500;
      if (status === 401 && context.req.path === "/") return context.html(NO_TOKEN, status);
      return context.json({ error: messageOf(error) }, status);
    });
}

/** Serves the runs under `root` on loopback until the process ends. Port 0 is any that is free. */
export async function serve(root: string, port: number): Promise<{ port: number; token: string }> {
  const token = randomBytes(24).toString("base64url");
  const catalogue = new Catalogue(root);
  const app = appOf(catalogue, token, await readFile(new URL("./page.js", import.meta.url), "utf8"));
  const server = createAdaptorServer({ fetch: app.fetch });
  await once(server.listen(port, "127.0.0.1"), "listening");
  // A long journal is read while the user is still opening the page. What fails here will fail again for a request.
  catalogue.list().catch(() => {});
  return { port: (server.address() as AddressInfo).port, token };
}
