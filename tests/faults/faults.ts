import { statusAnswer, type Verdict } from "../../dev/proxy";

export interface Fault {
  name: string;
  /** What the proxy does with the chosen request. */
  verdict: Verdict;
  /** What it does with every later one. */
  afterwards: Verdict;
  /** What a failed run must say. Without it, the run must succeed. */
  message?: RegExp;
  /** Somebody else writes to the object just before the chosen request, or before every write from then on. */
  rival?: "once" | "lasting";
  /** The provider's process ends here: nothing more reaches the cluster or the state. */
  kills?: boolean;
}

function onceAndLasting(name: string, verdict: Verdict, message: RegExp): Fault[] {
  return [
    { name: `${name}, once`, verdict, afterwards: "forward" },
    { name: `${name}, lasting`, verdict, afterwards: verdict, message },
  ];
}

const UNREACHABLE = /Cannot reach the cluster at https:\S+ .+ Check the network/;
const GATEWAY_PAGE = { status: 404, body: "<html><h1>404 Not Found</h1></html>" };
const NOT_THE_SERVER = /answered HTTP 404, and not as a Kubernetes API server does/;
const answered = (status: number) => new RegExp(`Could not .+ answered ${status}: .+ Try again`);

export const FAULTS: Fault[] = [
  ...onceAndLasting("dropped before the server acted", "drop", UNREACHABLE),
  ...onceAndLasting("dropped after the server acted", "drop-after", UNREACHABLE),
  ...onceAndLasting("429", statusAnswer(429, "TooManyRequests", { "retry-after": "1" }), answered(429)),
  ...onceAndLasting("500", statusAnswer(500, "InternalError"), answered(500)),
  ...onceAndLasting("503", statusAnswer(503, "ServiceUnavailable"), answered(503)),
  ...onceAndLasting("hang", "hold", /no answer within/),
  { name: "concurrent writer, once", verdict: "forward", afterwards: "forward", rival: "once" },
  {
    name: "concurrent writer, lasting",
    verdict: "forward",
    afterwards: "forward",
    rival: "lasting",
    message: /Something else keeps writing to it/,
  },
  { name: "foreign 404 page, once", verdict: GATEWAY_PAGE, afterwards: "forward", message: NOT_THE_SERVER },
  { name: "foreign 404 page, lasting", verdict: GATEWAY_PAGE, afterwards: GATEWAY_PAGE, message: NOT_THE_SERVER },
  { name: "killed before the server acted", verdict: "drop", afterwards: "drop", kills: true },
  { name: "killed after the server acted", verdict: "drop-after", afterwards: "drop", kills: true },
];
