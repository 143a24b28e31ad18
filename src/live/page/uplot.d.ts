// The daemon serves ../uplot/uPlot.esm.js under this name.
import uPlot from "uplot";
export default uPlot;
