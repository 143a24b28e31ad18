// The daemon serves ../vendor/uplot/uPlot.esm.js under this name.
import uPlot from "uplot";
export default uPlot;
